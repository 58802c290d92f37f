"""Accepts a solver's answer only if it brings no surprises."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

from pkgbatch.engine.failure import Failure
from pkgbatch.engine.goal import Goal, all_wants
from pkgbatch.engine.guards import Guards
from pkgbatch.engine.host import Host
from pkgbatch.plan.graph import Graph
from pkgbatch.providers.interface import ProviderError, Unsolvable
from pkgbatch.providers.records import Database, Solution
from pkgbatch.text import quote

_MAX_CORRECTIONS = 3
_MAX_REASONS = 5


def askers_of(goals: Sequence[Goal], solution: Solution) -> dict[str, list[Goal]]:
    """For each package, the goals that name it, in plan order."""
    askers: dict[str, list[Goal]] = {}
    owners = (goal for goal in goals for _ in goal.wants)
    for goal, keys in zip(owners, solution.targets):
        for key in keys:
            askers.setdefault(key, []).append(goal)
    return askers


class Auditor:
    def __init__(self, host: Host, graph: Graph, achieved: Guards, doomed: Collection[str]) -> None:
        """`doomed` has the packages that a state waiting for another batch is about to remove."""
        self._host = host
        self._graph = graph
        self._achieved = achieved
        self._doomed = doomed

    def solve(self, goals: Sequence[Goal]) -> Solution:
        """Leaves the provider ready to commit what it returns, or raises `Unsolvable`."""
        if self._host.context.stopping:  # the search for a bad state can take many solves
            raise ProviderError("interrupted before its transaction began").because("interrupted")
        wants, solve = all_wants(goals), self._host.provider.solve
        licensed = self._licensed_removals(goals)
        solution = solve(wants, [])
        first = offences = self._offences(goals, solution, licensed)
        keep: set[str] = set()
        # The solver may have another way, if it is told what to leave alone.
        for _ in range(_MAX_CORRECTIONS):
            if not offences or offences.keys() & (keep | askers_of(goals, solution).keys()):
                break
            keep.update(offences)
            with suppress(Unsolvable):
                solution = solve(wants, sorted(keep))
                offences = self._offences(goals, solution, licensed)
        if offences:
            reasons = [offence.message for offence in first.values()]
            rest = [f"and {len(reasons) - _MAX_REASONS} more"] * (len(reasons) > _MAX_REASONS)
            error = Unsolvable("; ".join(reasons[:_MAX_REASONS] + rest))
            raise error.because(next(iter(first.values())).reason)
        return solution

    def report_losses(self, solution: Solution, before: Database) -> None:
        """dpkg drops a package when another takes over its last file, and no solver foresees it."""
        host = self._host
        for key, entry in before.packages.items():
            now = host.database.entry(key)
            if entry.present and not now.present and key not in solution.outcome:
                message = f"{key} is gone: a package of this transaction took its place"
                if undone := self._achieved.broken_by(key, entry, now, host.provider):
                    host.context.errors.append(
                        f"{message}, and so undid the state {quote(undone[0].state)}"
                    )
                else:
                    host.context.warn(message)

    def _licensed_removals(self, goals: Sequence[Goal]) -> Collection[str] | None:
        """What the states with `allow_remove` would remove by themselves. None: anything."""
        allowed = [goal for goal in goals if goal.state.allow_remove]
        if len(allowed) == len(goals):
            return None
        with suppress(Unsolvable):
            if allowed:
                outcome = self._host.provider.solve(all_wants(allowed), []).outcome
                return {key for key, entry in outcome.items() if not entry.present}
        return ()

    def _offences(
        self, goals: Sequence[Goal], solution: Solution, licensed: Collection[str] | None
    ) -> dict[str, Failure]:
        askers, standing = askers_of(goals, solution), Guards(goals)
        offences = {}
        for key, after in solution.outcome.items():
            before, asking = self._host.database.entry(key), askers.get(key, [])
            removed = before.present and not after.present
            undone = [
                guard
                for guards in (self._achieved, standing)
                for guard in guards.broken_by(key, before, after, self._host.provider)
                if not any(self._may_overrule(goal, guard.state) for goal in asking)
            ]
            moves = removed or before.versions != after.versions
            silent = key not in solution.permitted and all(g.state.hold is None for g in asking)
            declared = asking or key in self._doomed or key in solution.permitted
            if removed and key in solution.protected:
                message = f"it would remove {key}, which is essential or protected"
                offences[key] = Failure("would_remove", message)
            elif before.held and moves and silent:
                at = f" at {','.join(before.versions)}" if before.present else ""
                message = f"{key} is held{at}; only a state that names it and sets hold may move it"
                offences[key] = Failure("held", message)
            elif undone:
                verb = "remove" if removed else "change" if before.present else "install"
                message = f"it would {verb} {key}, and so undo the state {quote(undone[0].state)}"
                offences[key] = Failure("conflict", message)
            elif removed and not (declared or licensed is None or key in licensed):
                message = (
                    f"it would remove {key}, which no state declares removed (see allow_remove)"
                )
                offences[key] = Failure("would_remove", message)
        return offences

    def _may_overrule(self, goal: Goal, earlier: str) -> bool:
        position = self._graph.position
        return earlier != goal.state.id and self._graph.precedes(
            position[earlier], position[goal.state.id]
        )
