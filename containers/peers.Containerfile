# The state engines of engines.Containerfile, without what it took to build them.
ARG BASE
ARG ENGINES
FROM ${ENGINES} AS engines
FROM ${BASE}
COPY --from=engines /opt /opt
