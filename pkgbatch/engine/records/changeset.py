"""A solution, with the requests that it answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pkgbatch.engine.records.request import Request
from pkgbatch.providers import Solution


@dataclass(frozen=True, eq=False)
class Changeset:
    solution: Solution
    targets: Mapping[Request, Sequence[Sequence[str]]]
    """For each request, in order, the packages of each of its wants."""
    keep: Sequence[str] = ()
    """What the solver was told to leave alone."""

    def packages_of(self, request: Request) -> list[str]:
        return [key for keys in self.targets[request] for key in keys]

    @cached_property
    def askers(self) -> dict[str, list[Request]]:
        """For each package, the requests that name it."""
        askers: dict[str, list[Request]] = {}
        for request in self.targets:
            for key in self.packages_of(request):
                askers.setdefault(key, []).append(request)
        return askers
