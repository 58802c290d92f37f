"""These types say what a package state would ask of the manager, before its turn has come."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Protocol

from pkgbatch.integrations.salt.ordering.lowstate import Chunk

Results = Mapping[str, Mapping[str, Any]]


class PackageWork(NamedTuple):
    packages: Collection[str]
    refresh: bool
    state: Mapping[str, Any] = {}
    """This is the same, as a state for a `Session`."""


class MustWait(Exception):
    """What this state would do is known only in its own place."""


class Probe(Protocol):
    def is_skipped(self, chunk: Chunk) -> bool:
        """Says whether grains or the minion's settings will keep Salt from calling it."""

    def work_of(self, chunk: Chunk, *, refreshed: bool) -> PackageWork | None:
        """Returns None if it has nothing to do. May raise `MustWait`."""
