# What the single file and the .deb may count on.
ARG BASE
FROM ${BASE}
ARG PACKAGES

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${PACKAGES} \
 && apt-get clean
