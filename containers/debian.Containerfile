# Debian carries apt and the real dnf, so one image serves both families.
ARG BASE=debian:stable
FROM ${BASE}
ARG DNF="dnf python3-dnf dnf-plugins-core"
ARG PIP_CERT
ARG PIP_INDEX_URL

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates gnupg procps python3 python3-apt python3-venv rpm ${DNF} \
 && apt-get clean

# Debian has no release package for dnf to read a version from, and rpm's unshare
# plugin fails every shell scriptlet in an unprivileged container.
RUN mkdir -p /etc/dnf/vars /etc/rpm /etc/yum.repos.d \
 && echo 1 > /etc/dnf/vars/releasever \
 && printf '%%__transaction_unshare %%{nil}\n%%_dbpath /var/lib/rpm\n' > /etc/rpm/macros.tests \
 && rm -f /etc/dnf/libdnf5-plugins/local.conf /etc/dnf/plugins/local.conf

RUN python3 -m venv /opt/pkgbatch && /opt/pkgbatch/bin/pip install --no-cache-dir pydantic PyYAML rich
