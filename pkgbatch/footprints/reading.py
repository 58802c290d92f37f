"""This module reads a footprint from archives, and from the host's package database."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

from pkgbatch.footprints import debs, rpms
from pkgbatch.footprints.contents import Contents, Trigger, UnreadablePackage
from pkgbatch.footprints.footprint import Footprint

_THREADS = 4
"""The native tools decompress side by side, while one thread at a time looks at their output."""


class MovingPackage(NamedTuple):
    """A transaction installs, replaces or removes this package."""

    package: str
    old: Sequence[str]
    new: Sequence[str]
    """Both are lists of versions."""
    archives: Sequence[str]


class FootprintReader:
    """Remembers what it has read, since a state may be proposed for several transactions."""

    def __init__(self, family: str) -> None:
        self._format = debs if family == "apt" else rpms
        self._known: dict[str, Contents] = {}
        self._footprints: dict[str, Footprint] = {}

    def forget_the_host(self) -> None:
        """A footprint also rests on the host's files and triggers, which a transaction changes."""
        vars(self).pop("_triggers", None)
        self._footprints.clear()

    def footprint(self, moves: Sequence[MovingPackage]) -> Footprint:
        if (key := repr(moves)) not in self._footprints:
            self._footprints[key] = self._new_footprint(moves)
        return self._footprints[key]

    def _new_footprint(self, moves: Sequence[MovingPackage]) -> Footprint:
        with ThreadPoolExecutor(_THREADS) as pool:
            contents = list(pool.map(self._contents, moves))
        try:
            return Footprint(contents, self._triggers)
        except (UnreadablePackage, OSError) as error:
            return Footprint([Contents("", doubt=f"the host's triggers cannot be read: {error}")])

    @cached_property
    def _triggers(self) -> list[Trigger]:
        return list(self._format.installed_triggers())

    def _contents(self, move: MovingPackage) -> Contents:
        if (key := repr(move)) not in self._known:
            self._known[key] = self._read(move)
        return self._known[key]

    def _read(self, move: MovingPackage) -> Contents:
        contents = Contents(move.package)
        try:
            if move.new and not move.archives:
                contents.doubt = f"the archive of {move.package} is not at hand"
            for archive in move.archives:
                self._format.add_archive(contents, archive)
            if move.old:
                self._format.add_installed(contents)
        except (UnreadablePackage, OSError) as error:
            contents.doubt = f"{move.package} cannot be read: {error}"
        return contents
