"""Builds the images that the benchmark starts from."""

from __future__ import annotations

import gzip
import hashlib
import shutil
from functools import cache
from pathlib import Path
from random import Random

from containers import images
from containers.debian_packages import SERVER, SERVICES, SMALL, WORKSTATION
from containers.managers import manager_for
from containers.packages import Compressible, Fixture
from containers.repositories import publish
from containers.stream9 import hosts as stream9

REAL_SETS = {"server": SERVER, "services": SERVICES, "workstation": WORKSTATION}
ENTERPRISE = (
    *("httpd", "postgresql-server", "redis", "mariadb-server", "php-fpm"),
    *("java-17-openjdk-headless", "git", "gcc", "haproxy", "postfix"),
)
GENERATED = tuple(f"tool{number:02}" for number in range(30))
LARGE = tuple(f"large{number:02}" for number in range(12))
CHAIN = tuple(f"link{number:03}" for number in range(100))
MANY, BROKEN_EVERY = 3000, 100
MIRROR = "/opt/pkgbatch/bin/python /harness/mirror.py /srv/mirror >/dev/null 2>&1"
INSTALLED_RPMS = 600
FLOOR = tuple(f"floor{number}" for number in range(INSTALLED_RPMS))
AVAILABLE_RPMS = 60_000


def _with_peers(base: str) -> str:
    """Adds the other tools. Their environments are copied, so that no compiler comes along."""
    script = """
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends puppet-agent
        python3 -m venv /opt/pyinfra
        /opt/pyinfra/bin/pip install --no-cache-dir pyinfra
    """
    copied = images.from_containerfile(
        "benchmark-engines", "peers", {"BASE": base, "ENGINES": images.engines()}
    )
    return images.derive("benchmark-peers", copied, script, network="host")


@cache
def debian() -> str:
    """Returns Debian with every case's archives in apt's cache, and a copy in /srv/mirror."""
    script = f"""
        echo 'APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/lean
        printf '#!/bin/sh\\nexit 101\\n' > /usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y apt-utils
        apt-get clean
        for set in {" ".join(f"'{' '.join(names)}'" for names in REAL_SETS.values())}; do
            apt-get install -y --download-only $set
        done
        mkdir /srv/mirror; cd /srv/mirror
        for f in /var/cache/apt/archives/*.deb; do ln $f $(basename $f | tr -d %); done
        apt-ftparchive packages . > Packages
        apt-get install -y --download-only {" ".join(SMALL)}
    """
    base = _with_peers(images.system("bookworm"))
    return images.with_pkgbatch(
        "benchmark", images.derive("benchmark", base, script, network="host")
    )


@cache
def debian_with_mirror() -> str:
    """Returns Debian with a local mirror. Its own lists stay, so apt's cache has its real size."""
    script = f"""
        apt-get clean
        {MIRROR}
        line='deb [trusted=yes] http://127.0.0.1:8080 ./'
        echo "$line" > /tmp/mirror.list
        apt-get update -oDir::Etc::sourcelist=/tmp/mirror.list -oAPT::Get::List-Cleanup=0
        sed -i "1i $line" /etc/apt/sources.list
        apt-cache gencaches
    """
    return images.derive("benchmark-mirror", debian(), script)


@cache
def debian_with_every_archive() -> str:
    """Returns Debian with its installed packages in apt's cache too, since a lock saves those."""
    script = """
        cd /var/cache/apt/archives
        apt-get download $(dpkg-query -W -f '${Package}=${Version} ')
    """
    return images.derive("benchmark-every-archive", debian(), script, network="host")


@cache
def debian_with_stand_ins() -> str:
    script = """
        echo 'deb [trusted=yes] file:///stand-ins/apt ./' > /etc/apt/sources.list.d/stand-ins.list
        apt-get update -oDir::Etc::sourcelist=/dev/null -oAPT::Get::List-Cleanup=0
        apt-cache gencaches
    """
    return images.derive("benchmark-stand-ins", debian(), script, mounts=stand_in_mounts())


@cache
def stand_in_mounts() -> dict[str, Path]:
    """Returns a repository with the `CHAIN` as packages, and `MANY` more as metadata alone."""
    built = publish([Fixture(name, only="apt", signed=False) for name in CHAIN]) / "apt" / "main"
    root = images.CACHE / f"stand-ins-{images.digest(built, MANY, BROKEN_EVERY)}"
    if not root.exists():
        shutil.copytree(built, root / "apt", ignore=shutil.ignore_patterns("Release"))
        entry = "\nPackage: {}\nDepends: {}\nVersion: 1\nArchitecture: all\nFilename: x\nSize: 1\n"
        with open(root / "apt" / "Packages", "a") as index:
            for number in range(MANY):
                index.write(entry.format(f"filler{number}", f"libc6, filler{number // 2}"))
            for number in range(0, MANY, BROKEN_EVERY):
                index.write(entry.format(f"broken{number}", f"nowhere{number}"))
    return {"/stand-ins": root}


@cache
def rpm_mounts() -> dict[str, Path]:
    tools = [
        Fixture(
            name,
            only="rpm",
            requires=FLOOR[number],
            files={f"/usr/share/doc/{name}/{n}": 10_000 for n in range(20)},
        )
        for number, name in enumerate(GENERATED)
    ]
    floor = [Fixture(name, only="rpm") for name in FLOOR]
    return {"/fixtures": publish([*tools, *floor, *map(_large, LARGE)]), "/filler": _filler()}


def _large(name: str) -> Fixture:
    """Returns one of `LARGE`. Together they match `SERVER` in size and in how they compress."""
    files = {f"/usr/share/{name}/{n // 100}/{n}": Compressible(40_000) for n in range(1000)}
    return Fixture(name, only="rpm", files=files)


@cache
def rpm(suite: str, provider: str) -> str:
    manager = manager_for(provider)
    script = [
        manager.add_repository("main"),
        manager.add_repository("filler", "file:///filler"),
        manager.command("install", "'floor*'"),
    ]
    name = f"benchmark-{provider}"
    return images.with_pkgbatch(
        name, images.derive(name, images.system(suite), "\n".join(script), mounts=rpm_mounts())
    )


@cache
def stream9_alone(provider: str) -> str:
    return images.with_pkgbatch(f"stream9-{provider}-server", stream9.server("stream9", provider))


@cache
def stream9_with_salt(provider: str) -> str:
    engines = images.engines_beside_dnf5() if provider == "dnf5" else images.engines()
    arguments = {"BASE": stream9.server("stream9", provider), "ENGINES": engines}
    name = f"benchmark-stream9-{provider}"
    return images.with_pkgbatch(name, images.from_containerfile(name, "peers", arguments))


def _filler() -> Path:
    """Returns a repository of metadata alone, with as many packages as Fedora has."""
    root = images.CACHE / f"filler-{AVAILABLE_RPMS}-{MANY}"
    repodata = root / "rpm" / "filler" / "repodata"
    if not (repodata / "repomd.xml").exists():
        repodata.mkdir(parents=True, exist_ok=True)
        spaces = 'xmlns="http://linux.duke.edu/metadata/common" xmlns:rpm="http://linux.duke.edu/metadata/rpm"'
        body = "".join(_filler_package(f"filler{n}", n, _needs(n)) for n in range(AVAILABLE_RPMS))
        for number in range(0, MANY, BROKEN_EVERY):
            body += _filler_package(f"broken{number}", number, [f"nowhere{number}"])
        primary = gzip.compress(
            f'<metadata {spaces} packages="{AVAILABLE_RPMS}">{body}</metadata>'.encode(), 1
        )
        (repodata / "primary.xml.gz").write_bytes(primary)
        (repodata / "repomd.xml").write_text(
            '<repomd xmlns="http://linux.duke.edu/metadata/repo"><data type="primary">'
            f'<checksum type="sha256">{hashlib.sha256(primary).hexdigest()}</checksum>'
            '<location href="repodata/primary.xml.gz"/></data></repomd>'
        )
    return root


def _needs(number: int) -> list[str]:
    chance = Random(number)
    return [f"libfiller{chance.randrange(number + 1)}.so.{n % 4}()(64bit)" for n in range(8)]


def _filler_package(name: str, number: int, requires: list[str]) -> str:
    provides = [name, *(f"lib{name}.so.{n}()(64bit)" for n in range(4))]
    provided, required = (
        "".join(f'<rpm:entry name="{n}"/>' for n in names) for names in (provides, requires)
    )
    return (
        f'<package type="rpm"><name>{name}</name><arch>x86_64</arch>'
        f'<version epoch="0" ver="1.{number}" rel="1"/>'
        f'<checksum type="sha256" pkgid="YES">{Random(name).randbytes(32).hex()}</checksum>'
        f"<summary>{name}</summary>"
        f'<location href="{name}.rpm"/><format><rpm:provides>{provided}</rpm:provides>'
        f"<rpm:requires>{required}</rpm:requires><file>/usr/bin/{name}</file></format></package>"
    )
