"""Vendors' installation instructions as plans, against imitations of their repositories.

Every host name ends in .test and leads to loopback, and the container has no network.
"""

import inspect
import re
from typing import NamedTuple

import pytest

from containers.packages import Fixture
from tests.support.plans import new, state
from tests.support.vendors import (
    Archive,
    priorities,
    published,
    require_working_apt,
    serve_https,
    visit,
)

SOURCES = "/etc/apt/sources.list.d"


class Vendor(NamedTuple):
    name: str
    uri: str
    suite: str
    component: str
    fields: dict
    key: str
    """This is a URL. The file is binary if its name says so."""
    signers: tuple = ()
    """The key file has these keys, and the last one signs. By default the vendor has one."""
    postinst: str = ""
    detached: bool = False


def release(origin, label, suite, codename=None, **more):
    fields = {"Origin": origin, "Label": label, "Suite": suite, "Codename": codename, **more}
    return {name: value for name, value in fields.items() if value}


def aptly(prefix, suite):
    return release(f"{prefix} {suite}", f"{prefix} {suite}", suite, suite)


def installing(key, keyring, file, text):
    """Returns a script that sets up the vendor's own source, as its real package does."""
    return f"cp /srv/keys/{key}.gpg {keyring}; printf '{text}\\n' > {SOURCES}/{file}"


KUBERNETES = "isv:kubernetes:core:stable:v1.31"
VENDORS = [
    Vendor(
        "docker",
        "download.docker.test/linux/debian",
        "$codename",
        "stable",
        release("Docker", "Docker CE", "bookworm"),
        "download.docker.test/linux/debian/gpg",
        ("docker-sub",),
    ),
    Vendor(
        "pgdg",
        "apt.postgresql.test/pub/repos/apt",
        "$codename-pgdg",
        "main",
        release(
            "apt.postgresql.org",
            "PostgreSQL for Debian/Ubuntu repository",
            "bookworm-pgdg",
            "bookworm-pgdg",
        ),
        "www.postgresql.test/media/keys/ACCC4CF8.asc",
    ),
    Vendor(
        "nginx",
        "nginx.test/packages/debian",
        "$codename",
        "nginx",
        release("nginx", "nginx", "stable", "bookworm"),
        "nginx.test/keys/nginx_signing.key",
        ("spare", "former", "nginx"),
    ),
    Vendor(
        "kubernetes",
        "pkgs.k8s.test/core:/stable:/v1.31/deb/",
        "/",
        "",
        release(f"obs://build.opensuse.org/{KUBERNETES}/deb", KUBERNETES, None, Archive="deb"),
        "pkgs.k8s.test/core:/stable:/v1.31/deb/Release.key",
    ),
    Vendor(
        "microsoft",
        "packages.microsoft.test/debian/12/prod",
        "$codename",
        "main",
        aptly("microsoft-debian-bookworm-prod", "bookworm"),
        "packages.microsoft.test/keys/microsoft.asc",
        postinst=installing(
            "microsoft",
            "/usr/share/keyrings/microsoft-prod.gpg",
            "microsoft-prod.list",
            "deb [arch=amd64,arm64 signed-by=/usr/share/keyrings/microsoft-prod.gpg] "
            "https://packages.microsoft.test/debian/12/prod bookworm main",
        ),
    ),
    Vendor(
        "vscode",
        "packages.microsoft.test/repos/code",
        "stable",
        "main",
        aptly("code", "stable"),
        "packages.microsoft.test/keys/microsoft.asc",
        ("microsoft",),
        installing(
            "microsoft",
            "/usr/share/keyrings/microsoft.gpg",
            "vscode.sources",
            "Types: deb\\nURIs: https://packages.microsoft.test/repos/code\\nSuites: stable\\n"
            "Components: main\\nSigned-By: /usr/share/keyrings/microsoft.gpg",
        ),
    ),
    Vendor(
        "grafana",
        "apt.grafana.test",
        "stable",
        "main",
        aptly(".", "stable"),
        "apt.grafana.test/gpg.key",
    ),
    Vendor(
        "hashicorp",
        "apt.releases.hashicorp.test",
        "$codename",
        "main",
        release("Artifactory", "Artifactory", "bookworm", "bookworm"),
        "apt.releases.hashicorp.test/gpg",
        ("hashicorp-sub",),
    ),
    Vendor(
        "chrome",
        "dl.google.test/linux/chrome/deb/",
        "stable",
        "main",
        release("Google LLC", "Google", "stable", "stable", Version="1.0"),
        "dl.google.test/linux/linux_signing_key.pub",
        ("former", "chrome-sub"),
        installing(
            "chrome-sub",
            "/etc/apt/trusted.gpg.d/google-chrome.gpg",
            "google-chrome.list",
            "deb [arch=amd64] https://dl.google.test/linux/chrome/deb/ stable main",
        ),
    ),
    Vendor(
        "nodesource",
        "deb.nodesource.test/node_22.x",
        "nodistro",
        "main",
        aptly(".", "nodistro"),
        "deb.nodesource.test/gpgkey/nodesource-repo.gpg.key",
    ),
    Vendor(
        "mongodb",
        "repo.mongodb.test/apt/debian",
        "$codename/mongodb-org/8.0",
        "main",
        release("mongodb", "mongodb", "bookworm", "bookworm/mongodb-org"),
        "www.mongodb.test/static/pgp/server-8.0.asc",
        detached=True,
    ),
    Vendor(
        "elastic",
        "artifacts.elastic.test/packages/8.x/apt",
        "stable",
        "main",
        release("elastic", ". stable", "stable", "stable"),
        "artifacts.elastic.test/GPG-KEY-elasticsearch",
    ),
    Vendor(
        "tailscale",
        "pkgs.tailscale.test/stable/debian",
        "$codename",
        "main",
        release("Tailscale", "Tailscale", None, "bookworm"),
        "pkgs.tailscale.test/stable/debian/$codename.noarmor.gpg",
    ),
    Vendor(
        "jenkins",
        "pkg.jenkins.test/debian-stable",
        "binary/",
        "",
        release("jenkins.io", None, "binary"),
        "pkg.jenkins.test/debian-stable/jenkins.io-2023.key",
        detached=True,
    ),
    Vendor(
        "caddy",
        "dl.cloudsmith.test/public/caddy/stable/deb/debian",
        "any-version",
        "main",
        release("cloudsmith/caddy/stable", "source=none", "any-version", "any-version"),
        "dl.cloudsmith.test/public/caddy/stable/gpg.key",
        ("caddy-sub",),
    ),
    Vendor(
        "gitlab",
        "packages.gitlab.test/runner/gitlab-runner/debian/",
        "$codename",
        "main",
        release(
            "packages.gitlab.com/runner/gitlab-runner",
            "gitlab-runner",
            "bookworm",
            "bookworm",
            Version="1",
        ),
        "packages.gitlab.test/runner/gitlab-runner/gpgkey",
    ),
]
DISTRIBUTION = [
    ("debian", "bookworm", release("Debian", "Debian", "oldstable", "bookworm"), "1.0-1"),
    (
        "debian-security",
        "bookworm-security",
        release("Debian", "Debian-Security", "oldstable-security", "bookworm-security"),
        "1.0-2",
    ),
]
HOSTS = sorted({url.partition("/")[0] for vendor in VENDORS for url in (vendor.uri, vendor.key)})


def served_at(url):
    """One server answers for every host, and the vendors' paths do not collide."""
    return url.replace("$codename", "bookworm").partition("/")[2].strip("/")


def build(publisher):
    for vendor in VENDORS:
        signers = vendor.signers or (vendor.name,)
        publisher.export(served_at(vendor.key), *signers, armour="noarmor" not in vendor.key)
        publisher.export(f"keys/{signers[-1]}.gpg", signers[-1], armour=False)
        scripts = {"post": vendor.postinst} if vendor.postinst else {}
        package = Fixture(f"from-{vendor.name}", repo=vendor.component, scripts=scripts)
        suite = vendor.suite.replace("$codename", "bookworm")
        place = served_at(vendor.uri)
        publisher.apt(Archive(place, suite, vendor.fields, [package], signers[-1], vendor.detached))
    publisher.export("keys/debian.gpg", "debian", armour=False)
    for place, suite, fields, version in DISTRIBUTION:
        # The distribution has a newer build of each vendor's package, so only a pin prefers theirs.
        rivals = [
            Fixture(f"from-{vendor.name}", "9.0-1") for vendor in VENDORS if place == "debian"
        ]
        packages = [Fixture("patched", version), *rivals]
        publisher.apt(Archive(f"mirror/{place}", suite, fields, packages, "debian"))
    publisher.certificate(HOSTS)


def states_of(vendor):
    apt = {"uris": f"https://{vendor.uri}", "suites": vendor.suite, "priority": 600}
    repository = {"apt": {**apt, "components": vendor.component}, "key": f"https://{vendor.key}"}
    source = {"id": vendor.name, "repository": repository}
    return [source, state(f"from-{vendor.name}", require=[vendor.name])]


def candidates(host):
    return re.findall(r"Candidate: (.*)", host.sh("apt-cache policy patched alpha ported1"))


@pytest.mark.long
@pytest.mark.only("apt")
def test_the_instructions_of_vendors_converge(new_host):
    host = visit(new_host, published(build, VENDORS, DISTRIBUTION, inspect.getsource(build)))
    host.sh(f"echo '127.0.0.1 {' '.join(HOSTS)}' >> /etc/hosts; rm /etc/os-release")
    host.write("/etc/os-release", "ID=debian\nVERSION_CODENAME=bookworm\n")
    mirror = serve_https(host)
    for place, suite, _, _ in DISTRIBUTION:
        line = f"deb [signed-by=/srv/keys/debian.gpg] {mirror}/mirror/{place} {suite} main"
        host.write(f"{SOURCES}/{place}.list", f"{line}\n")
    require_working_apt(host)
    others, offered = priorities(host), candidates(host)
    assert offered[0] == "1.0-2"

    states = [each for vendor in VENDORS for each in states_of(vendor)]
    assert host.converge(states).difference == {f"from-{v.name}": new() for v in VENDORS}
    require_working_apt(host)
    now = priorities(host)
    assert ({index: now[index] for index in others}, candidates(host)) == (others, offered)
    assert [now[index] for index in now if index not in others] == [600] * len(VENDORS)

    refreshed = host.apply(states, "--refresh", "always")
    assert (set(refreshed.statuses.values()), refreshed.report["warnings"]) == ({"unchanged"}, [])
    requests = host.requests("GET")
    assert (host.apply(states).report["changed"], host.requests("GET")) == (False, requests)
