"""The images that the benchmark starts from."""

from __future__ import annotations

import gzip
import hashlib
from functools import cache
from pathlib import Path
from random import Random

from containers import images
from containers.debian_packages import with_archives
from containers.managers import manager_for
from containers.packages import Fixture
from containers.repositories import publish

LARGE = (
    *(
        "fonts-dejavu-core",
        "fonts-liberation2",
        "fonts-freefont-ttf",
        "fonts-lato",
        "fonts-open-sans",
    ),
    *(
        "fonts-roboto-unhinted",
        "fonts-firacode",
        "fonts-hack-ttf",
        "fonts-cantarell",
        "fonts-lmodern",
    ),
    *(
        "fonts-crosextra-carlito",
        "fonts-droid-fallback",
        "fonts-linuxlibertine",
        "fonts-ebgaramond",
    ),
    *("fonts-junicode", "fonts-sil-charis", "fonts-symbola", "fonts-noto-mono", "fonts-vlgothic"),
    *("wamerican-insane", "wbritish-insane", "iso-codes", "geoip-database", "ieee-data"),
    *("unicode-data", "poppler-data", "miscfiles", "git-man", "perl-doc", "vim-runtime"),
)
GENERATED = tuple(f"tool{number:02}" for number in range(30))
INSTALLED_RPMS = 600
AVAILABLE_RPMS = 60_000


@cache
def debian() -> str:
    script = """
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends puppet-agent
        python3 -m venv /opt/pyinfra
        /opt/pyinfra/bin/pip install --no-cache-dir pyinfra
    """
    peers = images.derive("peers", images.engines(), script, network="host")
    return images.with_pkgbatch("peers", with_archives("peers", peers))


@cache
def debian_with_mirror() -> str:
    """Debian's own lists stay, so that apt's cache has its real size; the mirror comes first."""
    script = f"""
        echo 'APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/lean
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y apt-utils
        apt-get clean
        apt-get install -y --download-only {" ".join(LARGE)}
        mkdir /srv/mirror; cd /srv/mirror
        for f in /var/cache/apt/archives/*.deb; do mv $f $(basename $f | tr -d %); done
        apt-ftparchive packages . > Packages
        /opt/pkgbatch/bin/python /harness/mirror.py /srv/mirror >/dev/null 2>&1
        sed -i '1i deb [trusted=yes] http://127.0.0.1:8080 ./' /etc/apt/sources.list
        apt-get update
    """
    return images.with_pkgbatch(
        "mirror", images.derive("mirror", images.system("bookworm"), script, network="host")
    )


@cache
def rpm_mounts() -> dict[str, Path]:
    tools = [
        Fixture(
            name,
            only="rpm",
            requires=f"base{number}",
            files={f"/usr/share/doc/{name}/{n}": 10_000 for n in range(20)},
        )
        for number, name in enumerate(GENERATED)
    ]
    base = [Fixture(f"base{number}", only="rpm") for number in range(INSTALLED_RPMS)]
    return {"/fixtures": publish([*tools, *base]), "/filler": _filler()}


@cache
def rpm(suite: str, provider: str) -> str:
    manager = manager_for(provider)
    script = [
        manager.add_repository("main"),
        manager.add_repository("filler", "file:///filler"),
        manager.command("install", "'base*'"),
    ]
    name = f"benchmark-{provider}"
    return images.with_pkgbatch(
        name, images.derive(name, images.system(suite), "\n".join(script), mounts=rpm_mounts())
    )


def _filler() -> Path:
    """Metadata alone, for as many packages as Fedora has."""
    root = images.CACHE / f"filler-{AVAILABLE_RPMS}"
    repodata = root / "rpm" / "filler" / "repodata"
    if not (repodata / "repomd.xml").exists():
        repodata.mkdir(parents=True, exist_ok=True)
        spaces = 'xmlns="http://linux.duke.edu/metadata/common" xmlns:rpm="http://linux.duke.edu/metadata/rpm"'
        body = "".join(map(_filler_package, range(AVAILABLE_RPMS)))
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


def _filler_package(number: int) -> str:
    name, chance = f"filler{number}", Random(number)
    provides = [name, *(f"lib{name}.so.{n}()(64bit)" for n in range(4))]
    requires = [f"libfiller{chance.randrange(number + 1)}.so.{n % 4}()(64bit)" for n in range(8)]
    provided, required = (
        "".join(f'<rpm:entry name="{n}"/>' for n in names) for names in (provides, requires)
    )
    return (
        f'<package type="rpm"><name>{name}</name><arch>x86_64</arch>'
        f'<version epoch="0" ver="1.{number}" rel="1"/>'
        f'<checksum type="sha256" pkgid="YES">{chance.randbytes(32).hex()}</checksum>'
        f"<summary>{name}</summary>"
        f'<location href="{name}.rpm"/><format><rpm:provides>{provided}</rpm:provides>'
        f"<rpm:requires>{required}</rpm:requires><file>/usr/bin/{name}</file></format></package>"
    )
