"""A solution, with the requests that it answers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pkgbatch.engine.values.request import Request
from pkgbatch.providers import Solution, Want


@dataclass(frozen=True, eq=False)
class Changeset:
    solution: Solution
    targets: Mapping[Request, Sequence[Sequence[str]]]
    """For each request, in order, the packages of each of its wants."""
    keep: Sequence[str] = ()
    """What the solver was told to leave alone."""
    implied: Collection[Want] = ()
    """What the solver was not told, because earlier requests bring it about."""
    earliest: Mapping[str, int] = field(default_factory=dict)
    """For some packages, the place of a request before which none makes them move."""

    def packages_of(self, request: Request) -> list[str]:
        return [key for keys in self.targets[request] for key in keys]

    @cached_property
    def askers(self) -> dict[str, list[Request]]:
        """For each package, the requests that name it."""
        askers: dict[str, list[Request]] = {}
        for request, targets in self.targets.items():
            for want, keys in zip(request.wants, targets):
                for key in () if want in self.implied or want in request.unnamed else keys:
                    askers.setdefault(key, []).append(request)
        return askers
