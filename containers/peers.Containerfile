# The state engines of engines.Containerfile, without what it took to build them.
ARG BASE
ARG ENGINES
FROM ${ENGINES} AS engines
# podman 4 deletes the image of an earlier stage, which would otherwise be ENGINES itself.
LABEL stage=engines
FROM ${BASE}
COPY --from=engines /opt /opt
