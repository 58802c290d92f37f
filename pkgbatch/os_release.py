"""Reads /etc/os-release. The standard library can do so only from Python 3.10."""

import os
import re
from collections.abc import Mapping

PATH = "/etc/os-release"

_FAMILIES = {
    "apt": {"debian", "ubuntu"},
    "rpm": {"fedora", "rhel", "centos", "amzn", "mariner", "azurelinux", "openeuler"},
}
# Vendors publish for the release that a derivative is built on.
_CODENAMES = ("UBUNTU_CODENAME", "DEBIAN_CODENAME", "VERSION_CODENAME")


def read(path: str = PATH) -> dict[str, str]:
    """Returns the file's variables, or none if the host has no such file."""
    for found in filter(os.path.exists, (path, "/usr/lib/os-release")):
        with open(found, errors="replace") as stream:
            return dict(re.findall(r"""^(\w+)=["']?([^"'\n]*)""", stream.read(), re.MULTILINE))
    return {}


def kinds(release: Mapping[str, str]) -> set[str]:
    """Returns the distribution's id, and the ids of those that it derives from."""
    return set(f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".lower().split())


def family(release: Mapping[str, str]) -> str:
    """Returns `apt`, `rpm`, or an empty string for any other distribution."""
    return next((name for name, members in _FAMILIES.items() if members & kinds(release)), "")


def major_version(release: Mapping[str, str]) -> str:
    """Returns the 9 of RHEL 9.4, but the whole of Ubuntu's 24.04, since 24.10 is another system."""
    version = release.get("VERSION_ID", "")
    return version if release.get("ID") == "ubuntu" else version.partition(".")[0]


def codename(release: Mapping[str, str]) -> str:
    return next(filter(None, map(release.get, _CODENAMES)), "")
