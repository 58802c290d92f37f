"""This module handles a `from_repo` that names a repository state, and not a release of apt's."""

import glob
import os
from contextlib import closing
from functools import lru_cache
from typing import Any, List, Optional

import apt_pkg

from pkgbatch.protocol.records import OWN_MARK
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.metadata import pin_selectors, source_list

_TARGET_PRIORITY = 990
"""`apt-get -t` gives this priority to its release."""


class StateSource:
    """Stands for the source file that pkgbatch wrote for a repository state."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._indexes = source_list.indexes_in(path)

    def prefer(self, scratch: str) -> None:
        """Prefers the source as `apt-get -t` would, if a pin can tell it from the others."""
        lists = apt_pkg.config.find_dir("Dir::State::lists")
        with closing(pin_selectors.PinPolicy([lists], scratch)) as policy:
            selectors = policy.check(self._path, ()).selectors
        stanzas = pin_selectors.stanzas(selectors, _TARGET_PRIORITY)
        path = configuration.preferences_file(stanzas, scratch, "target")
        configuration.override("Dir::Etc::preferences", path)
        configuration.override("APT::Default-Release", "")

    def is_read(self) -> bool:
        lists = glob.escape(apt_pkg.config.find_dir("Dir::State::lists"))
        return any(glob.glob(f"{lists}{glob.escape(name)}*") for name in self._indexes)

    def offers(self, version: Any) -> bool:
        return bool(self._places(version))

    def is_shadowed(self, version: Any, cache: Any) -> bool:
        """Says whether apt would download another source's different file for this version."""
        records = apt_pkg.PackageRecords(cache)

        def checksum(place: Any) -> Optional[str]:
            records.lookup(place)
            return apt_pkg.TagSection(records.record).get("SHA256")  # type: ignore[no-any-return]

        own = self._places(version)
        downloadable = [place for place in version.file_list if not place[0].not_source]
        return bool(own) and checksum(downloadable[0]) not in map(checksum, own)

    def _places(self, version: Any) -> List[Any]:
        return [
            p for p in version.file_list if source_list.index_name(p[0].filename) in self._indexes
        ]


@lru_cache(maxsize=None)
def named(name: Optional[str]) -> Optional[StateSource]:
    """Returns the source of the repository state with this id, if pkgbatch has written one."""
    path = os.path.join(apt_pkg.config.find_dir("Dir::Etc::sourceparts"), f"{name}.sources")
    if not name or "/" in name or not os.path.isfile(path):
        return None
    with open(path, "rb") as stream:
        return StateSource(path) if OWN_MARK.encode() in stream.read() else None


def is_from_elsewhere(version: Any, from_repo: Optional[str]) -> bool:
    """Says whether `from_repo` lacks this version. Without its lists, the answer is no."""
    source = named(from_repo)
    if source:
        return source.is_read() and not source.offers(version)
    release = apt_pkg.config.get("APT::Default-Release")
    names = {n for f, _ in version.file_list for n in (f.archive, f.codename, f.version)}
    return bool(from_repo and release) and release not in names
