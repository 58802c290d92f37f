"""This module reads dpkg's database by `dpkg-query`, which sees what a killed dpkg left too."""

import os
import re
import subprocess
from contextlib import suppress
from typing import Any, Dict, List, NamedTuple, Optional, Set, Tuple

import apt_pkg

from pkgbatch.protocol import records
from pkgbatch.protocol.records import Entry
from pkgbatch.workers import boot
from pkgbatch.workers.apt.installing import services
from pkgbatch.workers.runtime import file_locks, system

_FORMAT = "${Package}\t${Architecture}\t${Status}\t${Version}\t${Provides}\n"
_KERNEL = re.compile(r"linux-image-\d.*(?<!-dbg)")
# `triggers-pending` counts as installed. `triggers-awaited` is left out, and so counts as broken.
_CONDITIONS: Dict[str, Any] = {
    "installed": "installed",
    "triggers-pending": "installed",
    "config-files": "residue",
    "not-installed": "absent",
}


def key_of(name: str, arch: Optional[str]) -> str:
    """Returns a package's key, which is its name with `:ARCH` only if that is foreign."""
    native = (None, "", "all", "any", "native", apt_pkg.config["APT::Architecture"])
    return name if arch in native else f"{name}:{arch}"


def key_of_qualified(qualified: str) -> str:
    name, _, arch = qualified.partition(":")
    return key_of(name, arch)


def without_zero_epoch(version: str) -> str:
    return version[2:] if version.startswith("0:") else version


def admin_path(name: str) -> str:
    """Returns the path of a file in dpkg's folder, which in a dry run may be a copy."""
    return os.path.join(os.path.dirname(apt_pkg.config.find_file("Dir::State::status")), name)


class DpkgDatabase:
    """Holds what dpkg knew of each package when this object was made."""

    def __init__(self) -> None:
        self.entries: Dict[str, Entry] = {}
        self.status: Dict[str, str] = {}
        self.leaving: Set[str] = set()
        """The removal of these packages was begun and not finished."""
        self.keys_by_name: Dict[str, List[str]] = {}
        self._provides: List[Tuple[str, str]] = []
        self._running_kernel: Optional[Set[str]] = None
        for line in system.output_of(["dpkg-query", "-W", "-f", _FORMAT, "*"]).splitlines():
            name, arch, status, version, provides = line.split("\t")
            selection, flag, state = status.split()
            condition = _CONDITIONS.get(state, "broken") if flag == "ok" else "broken"
            if condition == "absent" and selection != "hold":
                continue
            key = key_of(name, arch)
            versions = () if condition == "absent" else (without_zero_epoch(version),)
            self.entries[key] = Entry(versions, condition, selection == "hold")
            self.status[key] = state if flag == "ok" else "half-installed"
            if (flag, state) == ("ok", "half-installed") and selection in ("deinstall", "purge"):
                self.leaving.add(key)
            self.keys_by_name.setdefault(name, []).append(key)
            if provides and condition == "installed":
                self._provides.append((key, provides))

    def __getitem__(self, key: str) -> Entry:
        return self.entries.get(key, Entry())

    def providers(self, name: str) -> List[str]:
        """Returns the installed packages that provide this virtual name."""
        return [
            key
            for key, provides in self._provides
            if name in provides and name in re.split(r"[ ,]", provides)
        ]

    def running_kernel(self) -> Set[str]:
        """Returns the packages that own the running kernel's image or its modules."""
        if self._running_kernel is None:
            self._running_kernel = _owners(boot.kernel_files())
        return self._running_kernel

    def broken(self) -> List[str]:
        return sorted(key for key, entry in self.entries.items() if entry.condition == "broken")

    def half_unpacked(self) -> List[str]:
        """Returns the half-installed packages that were being unpacked, and not being removed."""
        return [key for key in self.half_installed() if key not in self.leaving]

    def half_installed(self) -> List[str]:
        return [key for key in self.broken() if self.status[key] == "half-installed"]

    def record(self) -> records.Database:
        """Returns the form that the client gets, with advice if the database needs repair."""
        busy = any(file_locks.holder(admin_path(name)) for name in ("lock-frontend", "lock"))
        interrupted = not busy and any(map(str.isdigit, os.listdir(admin_path("updates"))))
        # Only a killed run leaves its policy-rc.d, which keeps services from starting, in place.
        interrupted |= not busy and services.are_held_back()
        trouble = ""
        if interrupted:
            trouble = "dpkg was interrupted; run `dpkg --configure -a`"
        elif self.broken() and not busy:
            trouble = (
                f"not fully installed: {', '.join(self.broken()[:8])}; "
                "mend the cause and run `apt-get install --fix-broken`"
            )
        return records.Database(self.entries, trouble, interrupted)

    def reboot_is_due(self) -> bool:
        """Reads Debian's flag, and looks for new kernels, which do not always set that flag."""
        kernels = [key for key in self.entries if _KERNEL.fullmatch(key)]
        # Derivatives give their kernels other names, and provide Debian's.
        kernels += [key for key, provides in self._provides if "linux-image" in provides]
        lists = filter(
            os.path.exists, (admin_path(f"info/{key}.list") for key in kernels if self[key].present)
        )
        return (
            os.path.exists("/run/reboot-required")
            or boot.has_new_kernel_image()
            or any(os.stat(path).st_mtime > boot.boot_time() for path in lists)
        )


def _owners(paths: List[str]) -> Set[str]:
    if not paths:
        return set()
    # dpkg-query exits with 1 if one of the paths has no owner.
    search = subprocess.run(["dpkg-query", "--search", *paths], stdout=subprocess.PIPE, check=False)
    lists = (line.partition(": ")[0] for line in os.fsdecode(search.stdout).splitlines())
    return {key_of_qualified(name) for names in lists for name in names.split(", ")}


def automatic() -> Set[str]:
    """Returns the packages that apt has marked as mere dependencies."""
    path = apt_pkg.config.find_file("Dir::State::extended_states")
    if not os.path.exists(path):
        return set()
    with apt_pkg.TagFile(path) as sections:
        return {
            key_of(section["Package"], section.get("Architecture"))
            for section in sections
            if section.get("Auto-Installed") == "1"
        }


class LocalFile(NamedTuple):
    key: str
    version: str


def read_local_file(path: str) -> LocalFile:
    fields = system.output_of(["dpkg-deb", "-W", "--showformat", _FORMAT, path]).split("\t")
    return LocalFile(key_of(fields[0], fields[1]), without_zero_epoch(fields[3]))
