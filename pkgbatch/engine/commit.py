"""Commits a solution, and judges every state by the database afterwards."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from pkgbatch.engine.blame import Blame
from pkgbatch.engine.credit import credit, difference
from pkgbatch.engine.goal import Goal
from pkgbatch.engine.host import Host
from pkgbatch.providers.interface import Locked, ProviderError
from pkgbatch.providers.records import Commit, Database, Entry, Fault, Solution, Standing, Want
from pkgbatch.report import Transaction
from pkgbatch.text import scrub

_ORPHAN_SECONDS = 10


def commit(host: Host, goals: Sequence[Goal], solution: Solution) -> str:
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
        new = [key for key in solution.outcome if not before.entry(key).present]
        with suppress(ProviderError):
            broken = host.provider.salvage(new, blame.unwanted())
        after = host.reread()

    changes = difference(before, after)
    credit(goals, solution, changes)
    if outcome.started or changes:
        _record(host, goals, time.monotonic() - started)
    if outcome.started and not crash:
        for message in blame.unowned:
            context.warn(message)
    _judge(goals, solution, after, broken)
    for goal in goals:
        if goal.pending:
            remedy = f"; {after.trouble}" if crash and after.trouble else ""
            goal.failure = blame.cause(goal, weak=not outcome.started) or crash + remedy
        elif note := blame.cause(goal, weak=True):
            goal.notes.append(note)
    return "; ".join(blame.unowned or [fault.message for fault in outcome.faults[:1]])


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

    targets = iter(solution.targets)
    for goal in goals:
        goal.standings = [
            Standing(
                "met" if all(reached(want, key) for key in keys) else "unmet", keys, earlier.version
            )
            for want, earlier, keys in zip(goal.wants, goal.standings, targets)
        ]
