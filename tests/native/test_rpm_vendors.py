"""Vendors' .repo files as states, against imitations of their repositories.

Each vendor has the settings of its real file, with values spelt as they are there. Every host name
ends in .test and leads to loopback, and the container has no network.
"""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from containers.packages import Fixture
from tests.support.plans import new, state
from tests.support.vendors import published, rpm_settings, serve_https, visit

pytestmark = [pytest.mark.long, pytest.mark.only("dnf", "dnf5", "yum")]
RECIPE = Path(__file__).read_text().partition("\ndef states_of")[0]
LEFT_OUT = ("type", "autorefresh", "enabled_metadata", "pkg_gpgcheck")
"""A plan has no such keys, and says so."""
SIGNED = {"enabled": "1", "gpgcheck": "1"}
BUNDLE = "/etc/pki/tls/certs/ca-bundle.crt"
HOSTED = {"sslverify": "1", "sslcacert": BUNDLE, "repo_gpgcheck": "1"}
ZYPPER = {"autorefresh": "1", "type": "rpm-md"}


class Vendor(NamedTuple):
    id: str
    settings: dict
    packages: str = "own"
    """This key signs its packages. `own` is the vendor's first."""
    metadata: str = "own"
    keys: tuple = (("own",),)
    """Each file of `gpgkey` has these keys."""
    versions: tuple = ("1.0-1",)
    """The first is the one to get."""
    options: tuple = ()
    """Its instructions need these keys in the package's state."""

    def key(self, name):
        return name and f"{self.id}-{name}"


VENDORS = [
    Vendor(
        "nginx-stable",
        {
            "name": "nginx stable",
            "baseurl": "http://nginx.test/packages/centos/$releasever/$basearch/",
            "gpgkey": "https://nginx.test/keys/nginx_signing.key",
            "module_hotfixes": "true",
            **SIGNED,
        },
        keys=(("spare", "own", "former"),),
    ),
    Vendor(
        "pgdg16",
        {
            "name": "PostgreSQL 16 / EL $releasever - $basearch",
            "baseurl": "https://postgresql.test/pub/repos/yum/16/redhat/rhel-$releasever-$basearch",
            "gpgkey": "file:///etc/pki/rpm-gpg/PGDG-RPM-GPG-KEY-RHEL",
            "repo_gpgcheck": "1",
            **SIGNED,
        },
    ),
    Vendor(
        "kubernetes",
        {
            "name": "Kubernetes",
            "baseurl": "https://k8s.test/core:/stable:/v1.31/rpm/",
            "gpgkey": "https://k8s.test/core:/stable:/v1.31/rpm/repodata/repomd.xml.key",
            "exclude": "from-kubernetes its-tools its-network",
            **SIGNED,
        },
        options=(("allow_excluded", True),),
    ),
    Vendor(
        "salt-repo-3006-lts",
        {
            "name": "Salt v3006 LTS",
            "baseurl": "https://broadcom.test/artifactory/saltproject-rpm/",
            "gpgkey": "https://broadcom.test/artifactory/api/security/keypair/SaltProjectKey/public",
            "skip_if_unavailable": "True",
            "priority": "10",
            "enabled_metadata": "1",
            "exclude": "*3007* *3008* *3009* *3010*",
            **SIGNED,
        },
        versions=("3006.9-0", "3007.1-0"),
    ),
    Vendor(
        "grafana",
        {
            "name": "grafana",
            "baseurl": "https://grafana.test",
            "gpgkey": "https://grafana.test/gpg.key",
            "exclude": "*beta*",
            **SIGNED,
            **HOSTED,
        },
        versions=("11.0.0-1", "11.1.0~beta1-1"),
    ),
    Vendor(
        "docker-ce-stable",
        {
            "name": "Docker CE - $basearch",
            "baseurl": "https://docker.test/linux/centos/$releasever/$basearch/stable",
            "gpgkey": "https://docker.test/linux/centos/gpg",
            **SIGNED,
        },
    ),
    Vendor(
        "hashicorp",
        {
            "name": "HashiCorp - $basearch",
            "baseurl": "https://hashicorp.test/RHEL/$releasever/$basearch/stable",
            "gpgkey": "https://hashicorp.test/gpg",
            **SIGNED,
        },
    ),
    Vendor(
        "mongodb-org-8.0",
        {
            "name": "MongoDB",
            "baseurl": "https://mongodb.test/yum/redhat/9/mongodb-org/8.0/x86_64/",
            "gpgkey": "https://pgp.mongodb.test/server-8.0.asc",
            **SIGNED,
        },
    ),
    Vendor(
        "elasticsearch",
        {
            "name": "Elasticsearch 8.x",
            "baseurl": "https://elastic.test/packages/8.x/yum",
            "gpgkey": "https://elastic.test/GPG-KEY-elasticsearch",
            "gpgcheck": "1",
            "enabled": "0",
            **ZYPPER,
        },
        options=(("from_repo", "elasticsearch"),),
    ),
    Vendor(
        "gitlab_gitlab-ce",
        {
            "name": "gitlab_gitlab-ce",
            "baseurl": "https://gitlab.test/gitlab/gitlab-ce/el/8/$basearch",
            "gpgkey": "https://gitlab.test/gitlab/gitlab-ce/gpgkey\n"
            "  https://gitlab.test/gitlab/gitlab-ce/packages.pub.gpg",
            "metadata_expire": "300",
            **SIGNED,
            **HOSTED,
        },
        packages="builds",
        keys=(("own",), ("builds",)),
    ),
    Vendor(
        "rabbitmq_erlang",
        {
            "name": "rabbitmq_erlang",
            "baseurl": "https://packagecloud.test/rabbitmq/erlang/el/8/$basearch",
            "gpgkey": "https://packagecloud.test/rabbitmq/erlang/gpgkey",
            "gpgcheck": "0",
            "enabled": "1",
            "metadata_expire": "300",
            **HOSTED,
        },
        packages=None,
        metadata="sub",
        keys=(("sub",),),
    ),
    Vendor(
        "modern-erlang",
        {
            "name": "modern-erlang-el9",
            "baseurl": "https://yum1.rabbitmq.test/erlang/el/9/$basearch\n"
            "  https://yum2.rabbitmq.test/erlang/el/9/$basearch",
            "gpgkey": "https://github.test/rabbitmq/signing-keys/erlang.key",
            "metadata_expire": "300",
            "pkg_gpgcheck": "1",
            **SIGNED,
            **HOSTED,
            **ZYPPER,
        },
    ),
    Vendor(
        "nodesource-nodejs",
        {
            "name": "Node.js - $basearch",
            "baseurl": "https://nodesource.test/pub_22.x/nodistro/nodejs/$basearch",
            "gpgkey": "https://nodesource.test/gpgkey/ns-operations-public.key",
            "priority": "9",
            "module_hotfixes": "1",
            **SIGNED,
        },
    ),
    Vendor(
        "epel",
        {
            "name": "EPEL 9 - $basearch",
            "metalink": "https://fedora.test/metalink"
            "?repo=epel-9&arch=$basearch&infra=$infra&content=$contentdir",
            "gpgkey": "file:///etc/pki/rpm-gpg/RPM-GPG-KEY-EPEL-9",
            "countme": "1",
            **SIGNED,
        },
    ),
    Vendor(
        "packages-microsoft-com-prod",
        {
            "name": "packages-microsoft-com-prod",
            "baseurl": "https://microsoft.test/rhel/9/prod/",
            "gpgkey": "https://microsoft.test/keys/microsoft.asc",
            **SIGNED,
        },
    ),
    Vendor(
        "mariadb",
        {
            "name": "MariaDB",
            "baseurl": "https://mariadb.test/11.4/rhel/$releasever/$basearch",
            "gpgkey": "https://mariadb.test/RPM-GPG-KEY-MariaDB",
            "module_hotfixes": "1",
            "gpgcheck": "1",
        },
    ),
]
HOSTS = sorted(set(re.findall(r"//([\w.]+\.test)", str(VENDORS))))
METALINK = """<metalink version="3.0" xmlns="http://www.metalinker.org/"
xmlns:mm0="http://fedorahosted.org/mirrormanager"><files><file name="repomd.xml">
<mm0:timestamp>{time}</mm0:timestamp><size>{size}</size>
<verification><hash type="sha256">{digest}</hash></verification><resources maxconnections="1">
<url protocol="https" type="https" preference="100">{url}</url>
</resources></file></files></metalink>
"""


def build(publisher):
    for vendor in VENDORS:
        for number, names in enumerate(vendor.keys):
            publisher.export(f"built/{vendor.id}.{number}", *map(vendor.key, names))
        fixtures = (Fixture(f"from-{vendor.id}", version) for version in vendor.versions)
        signers = [(fixture, vendor.key(vendor.packages)) for fixture in fixtures]
        signs_metadata = "repo_gpgcheck" in vendor.settings
        publisher.rpm(f"built/{vendor.id}", signers, signs_metadata and vendor.key(vendor.metadata))
    place = "built/epel/repodata/repomd.xml"
    repomd = (publisher.root / place).read_bytes()
    facts = {"size": len(repomd), "digest": hashlib.sha256(repomd).hexdigest()}
    time = max(map(int, re.findall(rb"<timestamp>(\d+)", repomd)))
    publisher.write(
        "metalink", METALINK.format(url=f"https://fedora.test/{place}", time=time, **facts)
    )
    publisher.certificate(HOSTS)


def states_of(vendor):
    rpm = {key: value for key, value in vendor.settings.items() if key not in LEFT_OUT}
    source = {"id": vendor.id, "repository": {"key": rpm.pop("gpgkey"), "rpm": rpm}}
    return [source, state(f"from-{vendor.id}", require=[vendor.id], **dict(vendor.options))]


def set_up(host, vendor):
    """Returns what the manager reads from the vendor's own file, and serves it at those URLs."""
    lines = "".join(f"{key}={value}\n" for key, value in vendor.settings.items())
    host.write(f"/theirs/{vendor.id}/file.repo", f"[{vendor.id}]\n{lines}")
    settings = rpm_settings(host, vendor.id, f"/theirs/{vendor.id}")
    for url in re.findall(r"[^\s,]+", settings["baseurl"] if "baseurl" in vendor.settings else ""):
        folder = f"/srv/{urlsplit(url).path}"
        host.sh(f"mkdir -p {folder}; cp -r /srv/built/{vendor.id}/. {folder}")
    for number, url in enumerate(map(urlsplit, vendor.settings["gpgkey"].split())):
        root = "" if url.scheme == "file" else "/srv"
        host.sh(f"install -D -m 644 /srv/built/{vendor.id}.{number} {root}{url.path}")
    return settings


def comparable(settings):
    return {k: v for k, v in settings.items() if k not in ("gpgkey", "type", "enabled_metadata")}


def test_the_files_of_vendors_can_be_written_as_states(new_host):
    host = visit(new_host, published(build, RECIPE))
    host.sh(f"echo '127.0.0.1 {' '.join(HOSTS)}' >> /etc/hosts")
    host.sh(f"[ -e {BUNDLE} ] || install -D /srv/authority.pem {BUNDLE}")
    serve_https(host)
    host.serve("--port 80", folder="/srv")
    theirs = {vendor.id: comparable(set_up(host, vendor)) for vendor in VENDORS}
    assert theirs["salt-repo-3006-lts"]["cost"] == "1000", "the manager lists its defaults too"

    states = [each for vendor in VENDORS for each in states_of(vendor)]
    outcome = host.converge(states, transactions=3)
    assert outcome.difference == {f"from-{v.id}": new(v.versions[0]) for v in VENDORS}
    assert outcome.report["warnings"] == []
    assert {name: comparable(rpm_settings(host, name)) for name in theirs} == theirs

    # The native command reads them all with no question, and finds nothing that is not excluded.
    host.sh(f"{host.provider} --assumeno --setopt='*.skip_if_unavailable=0' makecache")
    host.sh(f"{host.provider} --assumeno check-update 'from-*'")
