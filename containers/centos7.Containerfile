# CentOS 7 packages no Python that pkgbatch runs on, so uv supplies one. The worker uses 2.7.
ARG BASE=docker.io/library/centos:7
FROM ${BASE}
ARG PIP_CERT
ARG PIP_INDEX_URL

# The release is past its end of life, and its mirrors have moved to the vault.
# The metadata stays, so that the tests can tell the distribution's names from their own.
RUN sed -i 's/^mirrorlist=/#&/; s|^#baseurl=http://mirror\.|baseurl=http://vault.|' /etc/yum.repos.d/*.repo \
 && yum install -y python3-pip yum-plugin-versionlock

RUN python3 -m pip install --no-cache-dir --upgrade pip \
 && python3 -m pip install --no-cache-dir --ignore-requires-python uv \
 && UV_PYTHON_INSTALL_DIR=/opt/python /usr/local/bin/uv venv --seed --python 3.11 /opt/pkgbatch \
 && /opt/pkgbatch/bin/pip install --no-cache-dir pydantic PyYAML rich
