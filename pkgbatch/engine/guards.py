"""What states have achieved, so that no later one undoes it by accident."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pkgbatch.engine.goal import Goal
from pkgbatch.plan.constraints import Constraint
from pkgbatch.providers.interface import Provider
from pkgbatch.providers.records import Entry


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
        for goal in goals:
            self.add(goal)

    def add(self, goal: Goal) -> None:
        """Guard the wants of the goal that are met."""
        for want, standing in zip(goal.wants, goal.standings):
            if standing.verdict == "met":
                exact = (("=", standing.version),) if standing.version else ()
                guard = Guard(goal.state.id, not want.removes, exact or want.constraint)
                for key in standing.packages:
                    self._by_package[key].append(guard)

    def broken_by(self, key: str, before: Entry, after: Entry, provider: Provider) -> list[Guard]:
        """A guard that the plan has already overruled, or a step has, protects nothing."""
        return [
            guard
            for guard in self._by_package.get(key, ())
            if not guard.holds_for(after, provider) and guard.holds_for(before, provider)
        ]
