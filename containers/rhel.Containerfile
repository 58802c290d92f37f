# RHEL 8, 9 and 10, as AlmaLinux or UBI, and Amazon Linux 2023. RHEL 8 needs PYTHON=python3.11: its own 3.6 only runs the worker.
ARG BASE=docker.io/library/almalinux:9
FROM ${BASE}
ARG PYTHON=python3
ARG PIP_CERT
ARG PIP_INDEX_URL

# gpg goes by its path, since Amazon's gnupg2-minimal has it and conflicts with gnupg2.
# The metadata stays, so that the tests can tell the distribution's names from their own.
RUN dnf install -y /usr/bin/gpg findutils procps-ng python3-dnf-plugin-versionlock util-linux ${PYTHON}

# rpm's unshare plugin, where there is one, fails every shell scriptlet in an unprivileged container.
RUN echo '%__transaction_unshare %{nil}' > /etc/rpm/macros.tests

RUN ${PYTHON} -m venv /opt/pkgbatch && /opt/pkgbatch/bin/pip install --no-cache-dir pydantic PyYAML rich
