"""Commits a changeset, and judges every state by the database afterwards."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pkgbatch.engine.host.host import Host, Transaction
from pkgbatch.engine.transaction.blame import Blame
from pkgbatch.engine.transaction.credit import credit, difference
from pkgbatch.engine.transaction.recording import Recording
from pkgbatch.engine.transaction.reinstalls import with_reinstalls
from pkgbatch.engine.values.changeset import Changeset
from pkgbatch.engine.values.failure import Failure, joined
from pkgbatch.engine.values.outcome import Outcome, Outcomes, replaces
from pkgbatch.engine.values.request import Request
from pkgbatch.protocol.edges import reach
from pkgbatch.providers import (
    Commit,
    Database,
    Entry,
    Fault,
    Locked,
    ProviderError,
    Solution,
    Standing,
    Want,
)
from pkgbatch.text import listing, scrub


class Committed(NamedTuple):
    outcomes: Outcomes
    """A request that is still pending was not reached."""
    cause: Failure | None
    """This is what is known of why a request was not reached."""
    faults: Sequence[Fault]


Salvage = Callable[[Transaction, Changeset, Sequence[Fault], Database], Collection[str]]
"""Tidies up after a failed commit, given the database before it. Returns what stays broken."""


def _salvage_all(
    transaction: Transaction, changeset: Changeset, faults: Sequence[Fault], before: Database
) -> Collection[str]:
    removable = _removable(changeset.solution, before, transaction.host.database)
    return transaction.salvage(removable, Blame(changeset, faults).unwanted())


def commit(
    transaction: Transaction,
    changeset: Changeset,
    earlier: Outcomes,
    upcoming: Sequence[Want],
    salvage: Salvage = _salvage_all,
) -> Committed:
    host, solution = transaction.host, changeset.solution
    before, started, crash = host.database, time.monotonic(), ""
    recording = Recording(host, changeset)
    try:
        done = transaction.commit(changeset, upcoming)
        recording.committed()
    except Locked:
        raise  # nothing has started
    except ProviderError as error:
        crash = f"the transaction was cut short: {error}"
        host.context.errors.append(scrub(crash))
        done = Commit(started=True, faults=[Fault("failed", [], crash)])
        transaction.wait_for_orphans()

    blame, after = Blame(changeset, done.faults), host.reread()
    broken: Collection[str] = ()
    if done.started and not crash:
        if not all(agrees(after.entry(key), entry) for key, entry in solution.outcome.items()):
            with suppress(ProviderError):
                broken = salvage(transaction, changeset, done.faults, before)
            after = host.reread()
            staying = [k for k, e in solution.outcome.items() if agrees(after.entry(k), e)]
            blame = Blame(changeset, done.faults, staying)
        for fault in blame.unowned:
            host.context.warn(fault.message)

    changes, number = difference(before, after), None
    if done.started or changes:
        states = [request.state.id for request in changeset.targets]
        number = host.context.log_transaction(states, round(time.monotonic() - started, 3))
        host.freshness.host_changed()
    recording.finish(after, number)
    stuck = {key for key in broken if host.family == "apt" and not before.entry(key).present}
    outcomes, judge = {}, partial(_judge, solution, after, broken)
    for request, credited in credit(changeset, changes).items():
        wants = zip(request.wants, earlier[request].standings or (), changeset.targets[request])
        outcome = credited._replace(standings=[judge(*want) for want in wants], transaction=number)
        outcome = with_reinstalls(host, request, outcome, solution)
        outcome = outcome._replace(downgraded=() if crash else _downgraded(host, credited))
        outcome = outcome.then(_faults_of(request, blame, met=outcome.met, started=done.started))
        outcome = _with_cure(outcome, blame.among(request, stuck) if stuck else ())
        if outcome.pending and crash:
            message = "; ".join(filter(None, (crash, after.trouble)))
            outcome = outcome._replace(failure=Failure("interrupted", message))
        outcomes[request] = outcome
    cause = joined(list(map(Failure.of_fault, blame.unowned or done.faults[:1])))
    return Committed(recording.notes(outcomes), cause, done.faults)


def _with_cure(outcome: Outcome, stuck: Sequence[str]) -> Outcome:
    """For new packages that dpkg could not configure, and that are not safe to take back."""
    if not (stuck and outcome.failure):
        return outcome
    message = (
        f"{outcome.failure.message}\nleft unconfigured: {listing(stuck)}; mend the cause and run "
        f"the plan again, or run `apt-get remove {' '.join(stuck)}`, whose scripts may delete data"
    )
    return outcome._replace(failure=outcome.failure._replace(message=message))


def _downgraded(host: Host, outcome: Outcome) -> tuple[str, ...]:
    changes = {**outcome.changes, **outcome.dependencies}.items()
    return tuple(k for k, c in changes if replaces(c) and host.is_older(c.new, c.old))


def _faults_of(request: Request, blame: Blame, *, met: bool, started: bool) -> Outcome:
    cause = blame.cause(request, weak=met or not started)
    faults = blame.faults(request, weak=True)
    if not met or any(fault.kind == "trigger" for fault in faults):
        return Outcome(failure=cause, culprits=tuple(k for f in faults for k in f.packages))
    return Outcome(notes=(cause.message,) if cause else ())


def _removable(solution: Solution, before: Database, after: Database) -> list[str]:
    """The new packages, apart from those that an upgraded one now depends on."""
    old = [key for key in solution.outcome if before.entry(key).present]
    upgraded = [key for key in old if after.entry(key).versions == solution.outcome[key].versions]
    needed = {*old, *reach(upgraded, [solution.requires])}
    return [key for key in solution.outcome if key not in needed]


def agrees(actual: Entry, expected: Entry) -> bool:
    return actual.same_as(expected) if expected.present else not actual.present


def _judge(
    solution: Solution,
    after: Database,
    broken: Collection[str],
    want: Want,
    earlier: Standing,
    keys: Sequence[str],
) -> Standing:
    def reached(key: str) -> bool:
        actual, expected = after.entry(key), solution.outcome.get(key)
        if want.ensure == "purged" and actual.condition == "residue":
            return False
        if expected is not None:
            return agrees(actual, expected) and key not in broken
        return want.removes or actual.condition == "installed"

    # Only the solver knows which version is the latest that it can have.
    newest = after.entry(keys[0]).versions[-1:] if len(keys) == 1 else ()
    return earlier._replace(
        verdict="met" if all(map(reached, keys)) else "unmet",
        packages=keys,
        version=earlier.version or ("".join(newest) if want.ensure == "latest" else ""),
        note="; ".join(filter(None, map(solution.notes.get, keys))) or earlier.note,
    )
