"""The list that the versionlock plugins of dnf 4 and yum keep."""

from __future__ import absolute_import

import fnmatch
import os
import re

from pkgbatch.filesystem import files

MYPY = False
if MYPY:
    from typing import Dict, Iterable, List, Optional, Set

_NO_PLUGIN = "this host cannot hold packages: install and enable the versionlock plugin (%s)"
_ONE_BUILD = re.compile(r"-\d[^-*?[]*-[^-*?[]+(\.\*)?$")


def _readings(entry):
    # type: (str) -> List[str]
    """The names that an entry may lock. It is NAME, NAME-VERSION or NAME-VERSION-RELEASE.ARCH."""
    if not entry or entry[0] in "#!":  # ! excludes a version, and holds nothing
        return []
    entry = re.sub(r"^\d+:", "", entry)
    version = re.search(r"-\d+:|-\d[^-]*-[^-]+$|-\d[^-]*$", entry)
    return [entry, entry[: version.start()]] if version else [entry]


class VersionLockList(object):
    def __init__(self, path, plugin_package):
        # type: (Optional[str], str) -> None
        self._path = path
        self.why_unusable = "" if path else _NO_PLUGIN % plugin_package

    def kinds(self, names):
        # type: (Iterable[str]) -> Dict[str, str]
        """A version may match any of a name's entries, so one range makes its lock a range."""
        names = set(names)
        kinds = {}  # type: Dict[str, str]
        for line in self._lines():
            exact = _ONE_BUILD.search(line.strip())
            for name in self._locked(line, names):
                kinds[name] = kinds.get(name, "exact") if exact else "range"
        return kinds

    def entries(self, names):
        # type: (Iterable[str]) -> Dict[str, List[str]]
        """For each name, the lines that `update` drops when it releases that name."""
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
        """A wildcard that an operator wrote also holds other packages, so it stays."""
        if self._path:
            kept = [line for line in self._lines() if release.isdisjoint(_readings(line.strip()))]
            self._write(self._path, kept + entries)

    def _locked(self, line, names):
        # type: (str, Set[str]) -> List[str]
        return [
            name
            for pattern in _readings(line.strip())
            for name in (
                fnmatch.filter(names, pattern)
                if re.search(r"[*?[]", pattern)
                else names & {pattern}
            )
        ]

    def _lines(self):
        # type: () -> List[str]
        if not self._path or not os.path.exists(self._path):
            return []
        with open(self._path, "rb") as stream:
            return [line.decode("latin-1") for line in stream.read().splitlines()]

    def _write(self, path, lines):
        # type: (str, List[str]) -> None
        files.rewrite(path, "".join(line + "\n" for line in lines).encode("latin-1"), files.PUBLIC)
