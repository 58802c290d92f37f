"""This module reads a footprint from archives, and from the host's package database."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

from pkgbatch.footprints import debs, rpms
from pkgbatch.footprints.contents import Contents, Trigger, UnreadablePackage
from pkgbatch.footprints.footprint import Footprint

_THREADS = 4
"""The native tools decompress side by side, while one thread at a time looks at their output."""


Copies = Callable[[Sequence[str]], Mapping[str, str]]
"""Maps some of the given packages to copies of their archives that are quicker to read."""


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

    def footprint(self, moves: Sequence[MovingPackage], copies: Copies = lambda _: {}) -> Footprint:
        if (key := repr(moves)) not in self._footprints:
            self._footprints[key] = self._new_footprint(moves, copies)
        return self._footprints[key]

    def _new_footprint(self, moves: Sequence[MovingPackage], copies: Copies) -> Footprint:
        unread = {repr(move): move for move in moves if repr(move) not in self._known}
        quicker = copies([move.package for move in unread.values()]) if unread else {}
        to_read = [
            m._replace(archives=[quicker[m.package]]) if m.package in quicker else m
            for m in unread.values()
        ]
        with ThreadPoolExecutor(_THREADS) as pool:
            self._known.update(zip(unread, pool.map(self._read, to_read)))
        contents = [self._known[repr(move)] for move in moves]
        try:
            return Footprint(contents, self._triggers)
        except (UnreadablePackage, OSError) as error:
            return Footprint([Contents("", doubt=f"the host's triggers cannot be read: {error}")])

    @cached_property
    def _triggers(self) -> list[Trigger]:
        return list(self._format.installed_triggers())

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
