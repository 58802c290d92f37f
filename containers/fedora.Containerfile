ARG BASE=docker.io/library/fedora:latest
FROM ${BASE}
ARG PIP_CERT
ARG PIP_INDEX_URL

# The metadata stays, so that the tests can tell the distribution's names from their own.
RUN dnf5 install -y findutils gnupg2 libdnf5-plugin-actions procps-ng python3 python3-libdnf5 util-linux

# rpm's unshare plugin fails every shell scriptlet in an unprivileged container.
RUN echo '%__transaction_unshare %{nil}' > /etc/rpm/macros.tests

RUN python3 -m venv /opt/pkgbatch && /opt/pkgbatch/bin/pip install --no-cache-dir pydantic PyYAML rich
