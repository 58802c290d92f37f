ARG BASE=debian:13
FROM ${BASE}
RUN --mount=type=bind,target=/context \
    apt-get update \
 && apt-get install -y --no-install-recommends /context/pkgbatch_*_$(dpkg --print-architecture).deb \
 && pkgbatch install --no-recommends --clean --no-history --packages-from /context/packages.txt
