"""This module commits a changeset, and judges every state by the database afterwards."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.transaction.blame import Blame
from pkgbatch.engine.transaction.credit import credit, difference, module_changes, with_modules
from pkgbatch.engine.values import Changeset, Failure, Outcome, Outcomes, Request, joined, replaces
from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.records import Transcript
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


Salvage = Callable[[OpenTransaction, Changeset, Sequence[Fault], Database], Collection[str]]
"""It tidies up after a failed commit, given the earlier database, and returns what stays broken."""


def _salvage_all(
    transaction: OpenTransaction, changeset: Changeset, faults: Sequence[Fault], before: Database
) -> Collection[str]:
    removable = _removable(changeset.solution, before, transaction.host.database)
    return transaction.salvage(removable, Blame(changeset, faults).unwanted())


def commit(
    transaction: OpenTransaction,
    changeset: Changeset,
    earlier: Outcomes,
    upcoming: Sequence[Want],
    salvage: Salvage = _salvage_all,
) -> Committed:
    host = transaction.host
    solution = changeset.solution
    before = host.database
    started = time.monotonic()
    transaction.recorder.before_commit(host, changeset)
    size = transaction.size(changeset)
    done, transcript, crash = _run(transaction, changeset, upcoming)

    blame = Blame(changeset, done.faults)
    after = host.reread()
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

    changes = difference(before, after)
    number = None
    if done.started or changes:
        states = [request.state.id for request in changeset.targets]
        number = host.context.log_transaction(states, round(time.monotonic() - started, 3), size)
    transaction.recorder.after_commit(host, changeset, number, transcript.output)
    stuck = {key for key in broken if host.family == "apt" and not before.entry(key).present}
    outcomes = {}
    shares = with_modules(credit(changeset, changes), changeset, module_changes(before, after))
    for request, credited in shares.items():
        standings = {
            item: _judge(solution, after, broken, item.want, earlier[request].judged[item], keys)
            for item, keys in changeset.targets[request].items()
        }
        outcome = credited._replace(standings=standings, transaction=number)
        outcome = _with_reinstalls(host, outcome, solution)
        outcome = outcome._replace(downgraded=() if crash else _downgraded(host, credited))
        outcome = outcome.then(_faults_of(request, blame, met=outcome.met, started=done.started))
        outcome = _with_cure(outcome, blame.among(request, stuck) if stuck else ())
        if outcome.pending and crash:
            message = "; ".join(filter(None, (crash, after.trouble)))
            outcome = outcome._replace(failure=Failure("interrupted", message, advice="run again"))
        outcomes[request] = _with_new_configuration(outcome, transcript)
    cause = joined(list(map(Failure.of_fault, blame.unowned or done.faults[:1])))
    return Committed(outcomes, cause, done.faults)


def _run(
    transaction: OpenTransaction, changeset: Changeset, upcoming: Sequence[Want]
) -> tuple[Commit, Transcript, str]:
    """Runs the native transaction. The text says why it was cut short, if it was."""
    try:
        return transaction.commit(changeset, upcoming), transaction.transcript(), ""
    except Locked:
        raise  # Nothing has started.
    except ProviderError as error:
        crash = f"the transaction was cut short: {error}"
    transaction.host.context.errors.append(scrub(crash))
    transaction.wait_for_orphans()
    return Commit(started=True, faults=[Fault("failed", [], crash)]), Transcript(), crash


def _with_reinstalls(host: Host, outcome: Outcome, solution: Solution) -> Outcome:
    """Judges a change from one build of a version to another, which the database does not show."""
    standings = dict(outcome.judged)
    reinstalled: list[str] = []
    for item, standing in outcome.judged.items():
        if item.want.reinstall and standing.verdict == "met":
            if host.has_reinstalled(item.want):
                reinstalled += [key for key in standing.packages if key in solution.outcome]
            else:
                standings[item] = standing._replace(verdict="unmet")
    return outcome._replace(standings=standings, reinstalled=tuple(reinstalled))


def _with_new_configuration(outcome: Outcome, transcript: Transcript) -> Outcome:
    """Tells a state of the configuration files that its own packages have set aside."""
    keys = (*outcome.changes, *outcome.dependencies)
    paths = [path for key in keys for path in transcript.set_aside.get(key, ())]
    note = f"kept your edited configuration; the new one is in {listing(paths)}"
    return outcome.then(Outcome(notes=(note,))) if paths else outcome


def _with_cure(outcome: Outcome, stuck: Sequence[str]) -> Outcome:
    """Adds advice on new packages that dpkg could not configure, and that are unsafe to remove."""
    if not (stuck and outcome.failure):
        return outcome
    message = (
        f"{outcome.failure.message}\nleft unconfigured: {listing(stuck)}; mend the cause and run "
        f"the plan again, or run `apt-get remove {' '.join(stuck)}`, whose scripts may delete data"
    )
    return outcome._replace(failure=outcome.failure._replace(message=message, advice=""))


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
    """Returns the new packages, apart from those that an upgraded one now depends on."""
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
        actual = after.entry(key)
        expected = solution.outcome.get(key)
        if want.ensure == "purged" and actual.condition == "residue":
            return False
        if expected is not None:
            return agrees(actual, expected) and key not in broken
        return want.removes or actual.condition == "installed"

    streams_are_set = all(after.module(name) == s for name, s in solution.modules.items())
    met = all(map(reached, keys)) and (streams_are_set or not want.may_be_module)
    # Only the solver knows which version is the latest that it can have.
    newest = after.entry(keys[0]).versions[-1:] if len(keys) == 1 else ()
    return earlier._replace(
        verdict="met" if met else "unmet",
        packages=keys,
        version=earlier.version or ("".join(newest) if want.ensure == "latest" else ""),
        note="; ".join(filter(None, map(solution.notes.get, keys))) or earlier.note,
    )
