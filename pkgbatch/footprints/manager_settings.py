"""This module knows the files that tell the package manager what to install, and how."""

from __future__ import annotations

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

from pkgbatch.footprints import paths
from pkgbatch.footprints.footprint import Footprint

_SOURCES = ("/etc/apt", "/etc/dnf", "/etc/yum", "/etc/yum.conf", "/etc/yum.repos.d")
_SETTINGS = (
    *("/etc/dpkg/dpkg.cfg", "/etc/dpkg/dpkg.cfg.d"),
    *("/etc/rpm", "/etc/pki/rpm-gpg", "/usr/share/dnf5", "/etc/distro.repos.d"),
    *("/usr/share/keyrings", "/usr/sbin/policy-rc.d"),
    *("/etc/systemd/system-preset", "/usr/lib/systemd/system-preset"),
)
_DATABASES = (
    *("/var/lib/apt", "/var/lib/dpkg", "/var/cache/apt", "/var/cache/debconf"),
    *("/var/lib/rpm", "/var/lib/dnf", "/usr/lib/sysimage"),
)
_OF_SCRIPTS = ("/etc/debconf.conf", "/etc/ucf.conf")
"""Only a state changes these. As their packages ship them, they hold the defaults."""
_NETWORK = (
    *("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf"),
    *("/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls"),
)
_COMMANDS = {
    *("apt-key", "apt-mark", "add-apt-repository", "apt-add-repository", "--add-architecture"),
    *("config-manager", "yum-config-manager", "subscription-manager", "versionlock", "rpmkeys"),
    "debconf-set-selections",
}
_MANAGERS = {"apt", "apt-get", "aptitude", "dpkg", "dnf", "dnf5", "yum", "rpm", "extrepo"}
_MAY_NAME_OTHERS = (
    *("/etc/apt/sources.list", "/etc/apt/sources.list.d/*", "/etc/apt/apt.conf"),
    *("/etc/apt/apt.conf.d/*", "/etc/dnf/dnf.conf", "/etc/yum.conf", "/etc/yum.repos.d/*"),
)
_COMMENT = re.compile(r"^\s*(#|//).*", re.MULTILINE)
_LOCAL_PATH = re.compile(r"(?:(?<=[\s\"'=])|(?<=file:)|(?<=copy:))/+([\w.+@-]+(?:/[\w.+@-]+)*)")


class ManagerConfiguration:
    """This has the usual places, and the keys, hooks and repositories that their files name."""

    def __init__(self) -> None:
        self._settings = [*_SOURCES, *_SETTINGS, *_named_on_this_host()]
        self._all = [*self._settings, *_DATABASES, *_OF_SCRIPTS, *_NETWORK]

    def contains(self, path: str) -> bool:
        """Says whether changing this path, or what is under it, may change the manager's work."""
        return any(
            _is_within(spelling, place) or _is_within(place, spelling)
            for spelling in paths.spellings(path)
            for place in self._all
        )

    def changed_by(self, footprint: Footprint) -> str | None:
        for place in self._settings:
            if key := footprint.files.get(place):
                return f"{key} ships {place}"
            inside = footprint.files if place in footprint.folders else {}
            if path := min((path for path in inside if _is_within(path, place)), default=None):
                return f"{inside[path]} ships {path}"
        scripted = {**footprint.called, **footprint.named, **footprint.patterns}
        for path in sorted(scripted):
            if any(_is_within(path, place) for place in _SOURCES):
                return f"a script of {scripted[path]} may write {path}"
        for command in sorted(_COMMANDS & footprint.words.keys()):
            return f"a script of {footprint.words[command]} runs {command}"
        return None

    def changed_by_command(self, command: str) -> str | None:
        """Says how a shell command may change it, without quoting what might be a password."""
        script = Footprint.of_script("", command)
        for word in sorted((_COMMANDS | _MANAGERS) & script.words.keys()):
            return f"runs {word}"
        named = (*script.named, *script.patterns)
        touched = (place for place in self._all if any(_is_within(path, place) for path in named))
        return next((f"names {place}" for place in touched), None)


def _named_on_this_host() -> list[str]:
    files = [path for pattern in _MAY_NAME_OTHERS for path in glob.glob(pattern)]
    own = list(filter(None, [os.environ.get("APT_CONFIG")]))
    named = set(own)
    for file in (*files, *own):
        with suppress(OSError):
            text = _COMMENT.sub("", os.fsdecode(Path(file).read_bytes()))
            named.update(f"/{path}" for path in _LOCAL_PATH.findall(text))
    real = {paths.spellings(path)[0] for path in named}
    return sorted(path for path in real if not paths.is_generic(path) and path != "/dev/null")


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
