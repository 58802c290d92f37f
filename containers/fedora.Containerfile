ARG BASE=fedora:latest
FROM ${BASE}
ARG PIP_CERT
ARG PIP_INDEX_URL

RUN dnf5 install -y findutils gnupg2 procps-ng python3 python3-libdnf5 util-linux && dnf5 clean all

# rpm's unshare plugin fails every shell scriptlet in an unprivileged container.
RUN echo '%__transaction_unshare %{nil}' > /etc/rpm/macros.tests

RUN python3 -m venv /opt/pkgbatch && /opt/pkgbatch/bin/pip install --no-cache-dir pydantic PyYAML rich
