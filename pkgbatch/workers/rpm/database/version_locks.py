"""This module defines `VersionLocks`, and implements it for the plugins of dnf 4 and yum."""

import abc
import fnmatch
import os
import re

from pkgbatch.filesystem import files
from pkgbatch.protocol.names import is_pattern
from pkgbatch.workers.rpm.catalogue import Abstract

MYPY = False
if MYPY:
    from typing import Dict, Iterable, List, Optional, Set

    from pkgbatch.workers.rpm.nevra import Rpm

_NO_PLUGIN = "this host cannot hold packages: install and enable the versionlock plugin (%s)"
_ONE_BUILD = re.compile(r"-\d[^-*?[]*-[^-*?[]+(\.\*)?$")


def _readings(entry):
    # type: (str) -> List[str]
    """Returns the names that NAME, NAME-VERSION or NAME-VERSION-RELEASE.ARCH may lock."""
    if not entry or entry[0] in "#!":  # An entry with ! only excludes a version.
        return []
    entry = re.sub(r"^\d+:", "", entry)
    version = re.search(r"-\d+:|-\d[^-]*-[^-]+$|-\d[^-]*$", entry)
    return [entry, entry[: version.start()]] if version else [entry]


class VersionLocks(Abstract):
    """Reads and writes one manager's version locks. Each entry is given as a line of text."""

    why_unusable = ""
    """If the host cannot hold packages, this says why."""

    @abc.abstractmethod
    def kinds(self, names):
        # type: (List[str]) -> Dict[str, str]
        """Maps each locked name to `exact` if every entry of it names one build, or to `range`."""

    def with_exclusions(self, names):
        # type: (List[str]) -> Set[str]
        """Returns the names with an entry that excludes some versions, and so admits all others."""
        return set()

    @abc.abstractmethod
    def entries(self, names):
        # type: (List[str]) -> Dict[str, List[str]]
        """Maps each name to the entries that `update` drops when it releases that name."""

    @abc.abstractmethod
    def entry_for(self, package):
        # type: (Rpm) -> str
        """Returns an entry that holds the package at its version."""

    @abc.abstractmethod
    def update(self, release, entries):
        # type: (Set[str], List[str]) -> None
        """Drops the locks on the names in `release`, and then adds the entries."""


class VersionLockList(VersionLocks):
    """Edits the versionlock plugin's file. Without a `path`, the host has no such plugin."""

    def __init__(self, path, plugin_package, entry_format):
        # type: (Optional[str], str, str) -> None
        self._path = path
        self._entry_format = entry_format
        self.why_unusable = "" if path else _NO_PLUGIN % plugin_package

    def entry_for(self, package):
        # type: (Rpm) -> str
        epoch, _, build = package.version.rpartition(":")
        return self._entry_format.format(name=package.name, epoch=epoch or 0, build=build)

    def kinds(self, names):
        # type: (Iterable[str]) -> Dict[str, str]
        names = set(names)
        kinds = {}  # type: Dict[str, str]
        for line in self._lines():
            exact = _ONE_BUILD.search(line.strip())
            for name in self._locked(line, names):
                kinds[name] = kinds.get(name, "exact") if exact else "range"
        return kinds

    def entries(self, names):
        # type: (Iterable[str]) -> Dict[str, List[str]]
        found = {name: [] for name in names}  # type: Dict[str, List[str]]
        for line in (line.strip() for line in self._lines()):
            for name in filter(found.__contains__, _readings(line)):
                found[name].append(line)
        return found

    def copy_without(self, names, destination):
        # type: (Set[str], str) -> None
        self._write(destination, [line for line in self._lines() if not self._locked(line, names)])

    def update(self, release, entries):
        # type: (Set[str], List[str]) -> None
        """Leaves an operator's wildcard entry in place, since it also holds other packages."""
        if self._path:
            kept = [line for line in self._lines() if release.isdisjoint(_readings(line.strip()))]
            self._write(self._path, kept + entries)

    def _locked(self, line, names):
        # type: (str, Set[str]) -> List[str]
        locked = []  # type: List[str]
        for reading in _readings(line.strip()):
            locked += fnmatch.filter(names, reading) if is_pattern(reading) else names & {reading}
        return locked

    def _lines(self):
        # type: () -> List[str]
        if not self._path or not os.path.exists(self._path):
            return []
        with open(self._path, "rb") as stream:
            return [line.decode("latin-1") for line in stream.read().splitlines()]

    def _write(self, path, lines):
        # type: (str, List[str]) -> None
        files.rewrite(path, "".join(line + "\n" for line in lines).encode("latin-1"), files.PUBLIC)
