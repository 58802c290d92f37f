"""What states have achieved, so that no later one undoes it by accident."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from pkgbatch.engine.goal import Goal
from pkgbatch.plan.constraints import Constraint
from pkgbatch.providers.interface import Provider
from pkgbatch.providers.records import Entry, Standing, Want

_FOREIGN = re.compile(r"(:\w+|\.(i\d86|ppc|s390))$")


class Guard(NamedTuple):
    state: str
    present: bool
    constraint: Constraint

    def holds_for(self, entry: Entry, provider: Provider) -> bool:
        versions = entry.versions if entry.present else ()
        return self.present == any(provider.admits(self.constraint, v) for v in versions)


class Guards:
    def __init__(self, goals: Iterable[Goal] = ()) -> None:
        self._by_package: dict[str, list[Guard]] = defaultdict(list)
        self._by_name: dict[str, list[Guard]] = defaultdict(list)
        self._by_pattern: list[tuple[str, Guard]] = []
        for goal in goals:
            self.add(goal)

    def add(self, goal: Goal) -> None:
        """Guard the wants of the goal that are met."""
        for want, standing in zip(goal.wants, goal.standings):
            if want.removes and "*" in want.target:  # nothing new may match it either
                self._by_pattern.append((want.target, Guard(goal.state.id, False, want.constraint)))
            elif want.removes and not want.arch:  # nor may another architecture take its place
                self._by_name[want.target].append(Guard(goal.state.id, False, want.constraint))
            for key in standing.packages if standing.verdict == "met" else ():
                guard = Guard(goal.state.id, not want.removes, _acceptable(want, standing, key))
                self._by_package[key].append(guard)

    def broken_by(self, key: str, before: Entry, after: Entry, provider: Provider) -> list[Guard]:
        """A guard that the plan has already overruled, or a step has, protects nothing."""
        matching = [guard for pattern, guard in self._by_pattern if fnmatchcase(key, pattern)]
        matching += self._by_name.get(_FOREIGN.sub("", key), ()) if _FOREIGN.search(key) else ()
        return [
            guard
            for guard in (*self._by_package.get(key, ()), *matching)
            if not guard.holds_for(after, provider) and guard.holds_for(before, provider)
        ]


def _acceptable(want: Want, standing: Standing, key: str) -> Constraint:
    if standing.version:
        return (("=", standing.version),)
    if standing.unfit is None:
        return want.constraint
    return tuple(("!=", version) for provider, version in standing.unfit if provider == key)
