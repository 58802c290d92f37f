"""A solution, with the requests that it answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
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


def reach(
    keys: Iterable[str], *edges: Mapping[str, Sequence[str]], known: set[str] | None = None
) -> list[str]:
    """The keys and all that follows from them, apart from what is `known`, which grows."""
    known = set() if known is None else known
    found = [key for key in dict.fromkeys(keys) if key not in known]
    known.update(found)
    for key in found:
        for target in (target for edge in edges for target in edge.get(key, ())):
            if target not in known:
                known.add(target)
                found.append(target)
    return found
