"""Commits a solution, and judges every state by the database afterwards."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from pkgbatch.engine.blame import Blame
from pkgbatch.engine.credit import credit, difference, reach
from pkgbatch.engine.failure import Failure, joined
from pkgbatch.engine.goal import Goal
from pkgbatch.engine.host import Host
from pkgbatch.providers.interface import Locked, ProviderError
from pkgbatch.providers.records import Commit, Database, Entry, Fault, Solution, Standing, Want
from pkgbatch.report import Transaction
from pkgbatch.text import scrub

_ORPHAN_SECONDS = 10


def commit(host: Host, goals: Sequence[Goal], solution: Solution) -> Failure | None:
    """Goals that stay pending were not reached; returns what is known of why."""
    context, before, started = host.context, host.database, time.monotonic()
    crash = ""
    try:
        outcome = host.provider.commit()
    except Locked:
        raise  # nothing has started
    except ProviderError as error:
        crash = f"the transaction was cut short: {error}"
        context.errors.append(scrub(crash))
        outcome = Commit(started=True, faults=[Fault("failed", [], crash)])
        host.release()
        with suppress(ProviderError):  # the manager's own children may still be at work
            host.lock(at_most=_ORPHAN_SECONDS)

    blame, after = Blame(goals, solution, outcome.faults), host.reread()
    broken: Collection[str] = ()
    if outcome.started and not crash and not _came_about(solution, after):
        with suppress(ProviderError):
            broken = host.provider.salvage(_removable(solution, before, after), blame.unwanted())
        after = host.reread()

    changes = difference(before, after)
    credit(goals, solution, changes)
    if outcome.started or changes:
        _record(host, goals, time.monotonic() - started)
    if outcome.started and not crash:
        for fault in blame.unowned:
            context.warn(fault.message)
    _judge(goals, solution, after, broken)
    for goal in goals:
        _assign_faults(goal, blame, started=outcome.started)
        if goal.pending and crash:
            goal.failure = Failure("interrupted", "; ".join(filter(None, (crash, after.trouble))))
    return joined(list(map(Failure.of_fault, blame.unowned or outcome.faults[:1])))


def _assign_faults(goal: Goal, blame: Blame, *, started: bool) -> None:
    if goal.pending:
        goal.failure = blame.cause(goal, weak=not started)
    elif cause := blame.cause(goal, weak=True):
        if any(fault.kind == "trigger" for fault in blame.faults(goal, weak=True)):
            goal.failure = cause
        else:
            goal.notes.append(cause.message)


def _removable(solution: Solution, before: Database, after: Database) -> list[str]:
    """The new packages, apart from those that an upgraded one now depends on."""
    old = [key for key in solution.outcome if before.entry(key).present]
    upgraded = [key for key in old if after.entry(key).versions == solution.outcome[key].versions]
    needed = {*old, *reach(upgraded, solution.requires)}
    return [key for key in solution.outcome if key not in needed]


def _came_about(solution: Solution, after: Database) -> bool:
    return all(_agrees(after.entry(key), expected) for key, expected in solution.outcome.items())


def _agrees(actual: Entry, expected: Entry) -> bool:
    return actual.same_as(expected) if expected.present else not actual.present


def _record(host: Host, goals: Sequence[Goal], seconds: float) -> None:
    number = len(host.context.transactions) + 1
    states = [goal.state.id for goal in goals]
    host.context.transactions.append(
        Transaction(number=number, states=states, seconds=round(seconds, 3))
    )
    host.freshness.host_changed()
    for goal in goals:
        goal.transaction = number


def _judge(
    goals: Sequence[Goal], solution: Solution, after: Database, broken: Collection[str]
) -> None:
    def reached(want: Want, key: str) -> bool:
        actual, expected = after.entry(key), solution.outcome.get(key)
        if want.ensure == "purged" and actual.condition == "residue":
            return False
        if expected is not None:
            return _agrees(actual, expected) and key not in broken
        return want.removes or actual.condition == "installed"

    def judged(want: Want, earlier: Standing, keys: Sequence[str]) -> Standing:
        # Only the solver knows which version is the latest that it can have.
        newest = after.entry(keys[0]).versions[-1:] if len(keys) == 1 else ()
        version = earlier.version or ("".join(newest) if want.ensure == "latest" else "")
        notes = [solution.notes[key] for key in keys if key in solution.notes]
        met = all(reached(want, key) for key in keys)
        note = "; ".join(notes) or earlier.note
        return Standing("met" if met else "unmet", keys, version, note=note, unfit=earlier.unfit)

    targets = iter(solution.targets)
    for goal in goals:
        goal.standings = list(map(judged, goal.wants, goal.standings, targets))
