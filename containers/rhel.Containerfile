# RHEL 8, 9 and 10, as AlmaLinux or UBI, and Amazon Linux 2023. RHEL 8 needs PYTHON=python3.11: its own 3.6 only runs the worker.
ARG BASE=almalinux:9
FROM ${BASE}
ARG PYTHON=python3
ARG PIP_CERT
ARG PIP_INDEX_URL

RUN dnf install -y findutils procps-ng python3-dnf-plugin-versionlock util-linux ${PYTHON} \
 && dnf clean all

RUN ${PYTHON} -m venv /opt/pkgbatch && /opt/pkgbatch/bin/pip install --no-cache-dir pydantic PyYAML rich
