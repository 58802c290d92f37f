"""Traces a fault in a download or a commit to the states that it belongs to."""

from __future__ import annotations

from collections.abc import Sequence

from pkgbatch.engine.audit import askers_of
from pkgbatch.engine.credit import reach
from pkgbatch.engine.failure import Failure, joined
from pkgbatch.engine.goal import Goal
from pkgbatch.providers.records import Fault, Solution
from pkgbatch.text import quote

_MAX_MESSAGES = 3


class Blame:
    def __init__(self, goals: Sequence[Goal], solution: Solution, faults: Sequence[Fault]) -> None:
        own: dict[Goal, list[str]] = {goal: [] for goal in goals}
        for key, asking in askers_of(goals, solution).items():
            for goal in asking:
                own[goal].append(key)
        self._own, self._solution = own, solution
        self._by_package: dict[str, list[Fault]] = {}
        self.losers: set[str] = set()
        """The packages that lost a clash to one of an earlier state."""
        self.unowned = [fault for fault in faults if not fault.packages]
        for fault in faults:
            if fault.kind == "clash":
                self._settle_clash(fault)
            else:
                for key in fault.packages:
                    self._by_package.setdefault(key, []).append(fault)

    def _settle_clash(self, fault: Fault) -> None:
        """The earlier state wins, whichever package the manager happened to unpack first."""
        goals = list(self._own)
        incoming = [key for key in fault.packages if key in self._solution.outcome]
        owners = {
            key: next(
                (n for n, goal in enumerate(goals) if key in self._reach(goal, weak=True)), -1
            )
            for key in incoming or fault.packages
        }
        loser = max(owners, key=owners.__getitem__)
        message, winner = fault.message, min(owners.values())
        if 0 <= winner < owners[loser]:
            message = f"conflicts with the state {quote(goals[winner].state.id)}: {message}"
            self.losers.add(loser)
        self._by_package.setdefault(loser, []).append(fault._replace(message=message))

    def _reach(self, goal: Goal, *, weak: bool) -> list[str]:
        edges = [self._solution.requires, *[self._solution.attracts] * weak]
        return reach(self._own[goal], *edges)

    def faults(self, goal: Goal, *, weak: bool) -> list[Fault]:
        """Of the goal's packages, their needs and, if `weak`, all that they move."""
        keys = self._reach(goal, weak=weak) if self._by_package else []
        return [fault for key in reversed(keys) for fault in self._by_package.get(key, ())]

    def cause(self, goal: Goal, *, weak: bool) -> Failure | None:
        failures = dict.fromkeys(map(Failure.of_fault, self.faults(goal, weak=weak)))
        return joined(list(failures)[:_MAX_MESSAGES], "\n")

    def unwanted(self) -> list[str]:
        """The losers, and what cannot do without them."""
        needed_by: dict[str, list[str]] = {}
        for key, needs in self._solution.requires.items():
            for need in needs:
                needed_by.setdefault(need, []).append(key)
        return reach(sorted(self.losers), needed_by)
