"""The rpm database, read by the `rpm` command.

That is one reader for three managers, it is independent of the manager whose work it judges, and
it still works after a transaction has replaced rpm's libraries.
"""

from __future__ import absolute_import

import os
import re
from collections import namedtuple

from .. import records, system
from ..records import ABSENT, Entry, WorkerError
from ..versions import spell

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Set, Tuple

    from .backend import Backend

Rpm = namedtuple("Rpm", "name arch version installed repo priority handle")
"""A package, with the backend's own object for it as `handle`."""

_QUERY = ["rpm", "--query", "--nodigest", "--nosignature", "--queryformat"]
_IDENTITY = "%{NAME} %{ARCH} %{EPOCH} %{VERSION} %{RELEASE}"
_COMPANIONS = {"x86_64": "ix86", "ppc64": "ppc", "s390x": "s390", "sparc64": "sparc"}


def _family(arch):
    # type: (str) -> str
    for pattern, family in (("i.86|athlon", "ix86"), ("x86_64", "x86_64"), ("arm", "arm")):
        if re.match(pattern, arch):
            return family
    return arch


_MACHINE = _family(os.uname()[4])


def is_native(arch):
    # type: (str) -> bool
    return arch == "noarch" or _family(arch) == _MACHINE


def is_usable(arch):
    # type: (str) -> bool
    return is_native(arch) or _family(arch) == _COMPANIONS.get(_MACHINE)


def has_arch(package, arch):
    # type: (Rpm, str) -> bool
    return bool(package.arch == arch or (package.arch == "noarch" and is_native(arch)))


def key(package):
    # type: (Rpm) -> str
    return str(package.name) if is_native(package.arch) else "%s.%s" % (package.name, package.arch)


def label(package):
    # type: (Rpm) -> str
    """As the `rpm` command takes it."""
    return "%s-%s.%s" % (package.name, package.version.split(":")[-1], package.arch)


def split_arch(target, arch):
    # type: (str, Optional[str]) -> Tuple[str, Optional[str]]
    name, _, suffix = target.rpartition(".")
    return (name, suffix) if name and not arch and is_usable(suffix) else (target, arch)


def _parse(line):
    # type: (str) -> Rpm
    name, arch, epoch, version, release = line.split(" ")
    return Rpm(name, arch, spell(epoch, version, release), True, "", 0, None)


def read_local_file(path):
    # type: (str) -> Rpm
    return _parse(_with_file(_QUERY + [_IDENTITY, "--nomanifest", "--package"], path).strip())


def check_local_file(path):
    # type: (str) -> None
    _with_file(["rpm", "--checksig", "--nosignature"], path)


def _with_file(command, path):
    # type: (List[str], str) -> str
    if not os.path.isfile(path):
        raise WorkerError("no such file")
    # rpm expands macros and globs in a path, so it gets a descriptor.
    try:
        with open(path, "rb") as stream:
            return system.output_of(command + ["/dev/stdin"], stdin=stream)
    except WorkerError:
        raise WorkerError("it is corrupt, or not an rpm package")
    except EnvironmentError as error:
        raise WorkerError(error.strerror)


class Listing(object):
    """Every installed package, with what it provides and obsoletes."""

    def __init__(self):
        # type: () -> None
        self._folder = system.output_of(["rpm", "--eval", "%{_dbpath}"]).strip()
        self._stamp = None  # type: object
        self._lines = []  # type: List[str]

    def read(self):
        # type: () -> List[str]
        """Asks rpm again unless the database's files are untouched."""
        stamp = self._take_stamp()
        if not stamp or stamp != self._stamp:
            fields = _IDENTITY + "\\t[%{PROVIDENAME} ][%{OBSOLETENAME} ]\\n"
            self._lines = system.output_of(_QUERY + [fields, "--all"]).splitlines()
            self._stamp = stamp
        return self._lines

    def forget(self):
        # type: () -> None
        self._stamp = None

    def _take_stamp(self):
        # type: () -> object
        def sizes_and_times(*names):
            # type: (str) -> List[Tuple[int, float]]
            paths = filter(os.path.exists, (os.path.join(self._folder, name) for name in names))
            return [(status.st_size, status.st_mtime) for status in map(os.stat, paths)]

        # sqlite's log holds changes that the main file does not show yet.
        if any(size for size, _ in sizes_and_times("rpmdb.sqlite-wal")):
            return None
        return sizes_and_times("rpmdb.sqlite", "Packages", "Packages.db")


class Database(object):
    def __init__(self, lines, backend):
        # type: (List[str], Backend) -> None
        self.by_name = {}  # type: Dict[str, List[Rpm]]
        self.by_key = {}  # type: Dict[str, List[Rpm]]
        self._aliases = {}  # type: Dict[Rpm, str]
        self._all_aliases = set()  # type: Set[str]
        for line in lines:
            identity, aliases = line.split("\t")
            package = _parse(identity)
            if package.name != "gpg-pubkey":
                self.by_name.setdefault(package.name, []).append(package)
                self.by_key.setdefault(key(package), []).append(package)
                self._aliases[package] = aliases
        for packages in self.by_key.values():
            packages.sort(key=lambda package: backend.versions.sort_key(package.version))

        self.duplicates = self._find_duplicates(backend)
        held = backend.held(list(self.by_name))
        self.entries = {
            name: Entry(
                tuple(package.version for package in packages),
                "broken" if name in self.duplicates else "installed",
                packages[0].name in held,
            )
            for name, packages in self.by_key.items()
        }

    def __getitem__(self, name):
        # type: (str) -> Entry
        return self.entries.get(name, ABSENT)

    def _find_duplicates(self, backend):
        # type: (Backend) -> List[str]
        """Packages that an interrupted upgrade left in two versions, as kernels are on purpose."""
        several = [(name, found[0]) for name, found in self.by_key.items() if len(found) > 1]
        allowed = set(backend.installonly())
        return sorted(
            name
            for name, package in several
            if package.name not in allowed and allowed.isdisjoint(self._aliases[package].split())
        )

    def answers_to(self, name):
        # type: (str) -> bool
        """Whether an installed package provides or obsoletes this name."""
        if not self._all_aliases:
            self._all_aliases.update(" ".join(self._aliases.values()).split())
        return name in self._all_aliases

    def remedy(self, names):
        # type: (List[str]) -> str
        old = [label(package) for name in names for package in self.by_key[name][:-1]]
        return "an unfinished upgrade left two versions of %s; run `rpm -e %s`" % (
            ", ".join(names),
            " ".join(old),
        )

    def record(self):
        # type: () -> Dict[str, Any]
        return records.database(
            self.entries, self.remedy(self.duplicates) if self.duplicates else ""
        )
