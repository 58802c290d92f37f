# The state engines, each in a virtual environment of its own, on top of a Debian test image.
ARG BASE
FROM ${BASE}
ARG PIP_CERT
ARG PIP_INDEX_URL

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      gcc libc6-dev python3-dev openssh-client openssh-server sudo \
 && apt-get clean

RUN for series in 3006 3008; do \
      python3 -m venv /opt/salt$series \
      && /opt/salt$series/bin/pip install --no-cache-dir "salt==$series.*" pydantic PyYAML rich \
      || exit 1; \
    done
RUN python3 -m venv /opt/ansible && /opt/ansible/bin/pip install --no-cache-dir ansible-core
