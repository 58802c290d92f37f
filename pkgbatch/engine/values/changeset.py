"""A changeset is a solution, with the requests that it answers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pkgbatch.engine.values.request import Item, Request
from pkgbatch.providers import Solution, Want


@dataclass(frozen=True, eq=False)
class Changeset:
    solution: Solution
    targets: Mapping[Request, Mapping[Item, Sequence[str]]]
    """Maps each request, in order, to the packages of each of its items."""
    keep: Sequence[str] = ()
    """The solver was told to leave these packages alone."""
    implied: Collection[Want] = ()
    """The solver was not given these wants, because earlier requests bring them about."""
    earliest: Mapping[str, int] = field(default_factory=dict)
    """Maps a package to the place of the first request that may be credited with its change."""

    def packages_of(self, request: Request) -> list[str]:
        return [key for keys in self.targets[request].values() for key in keys]

    @cached_property
    def askers(self) -> dict[str, list[Request]]:
        """Maps each package to the requests that name it."""
        askers: dict[str, list[Request]] = {}
        for request, targets in self.targets.items():
            for item, keys in targets.items():
                if item.is_dependency or item.want in self.implied:
                    continue
                for key in keys:
                    askers.setdefault(key, []).append(request)
        return askers
