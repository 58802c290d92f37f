"""This module checks debconf answers before a transaction, and sees that they take effect."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pkgbatch.engine.context import Context
from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.values import (
    Changeset,
    Failure,
    Outcome,
    Outcomes,
    Request,
    joined,
    scripts_of,
)
from pkgbatch.protocol.records import Judgement
from pkgbatch.providers import ProviderError, Standing
from pkgbatch.text import listing


def vet_answers(transaction: OpenTransaction, changeset: Changeset, context: Context) -> Outcomes:
    """Fails the requests whose answers do not fit the packages that have just been fetched."""
    host = transaction.host
    found = {}
    for request in changeset.targets:
        if not _has_answers(host, request):
            continue
        try:
            own = changeset.packages_of(request)
            judgement = host.judge_answers(scripts_of([request]), own, incoming=True)
        except ProviderError as error:
            found[request] = Outcome(failure=Failure.of_error(error))
            continue
        standings = _standings(context, request, judgement)
        # A package that keeps its own value is no reason to leave the others out.
        mistakes = [standing for standing in standings if standing.code != "unsupported"]
        found[request] = Outcome(failure=_failure(mistakes), notes=_notes(standings))
    return found


def give_answers(host: Host, outcomes: Outcomes, context: Context) -> Outcomes:
    """Gives the requests that are met the answers that their packages lack."""
    moved = {key for o in outcomes.values() for key in (*o.changes, *o.dependencies)}
    found = {}
    for request, outcome in outcomes.items():
        if _has_answers(host, request) and outcome.met and not outcome.failure:
            try:
                found[request] = _give(host, context, request, outcome, moved)
            except ProviderError as error:
                found[request] = Outcome(failure=Failure.of_error(error))
    return found


def _has_answers(host: Host, request: Request) -> bool:
    """Tells whether there are answers that matter. rpm's packages ask no questions."""
    return bool(request.state.debconf) and host.can("debconf")


def _give(
    host: Host, context: Context, request: Request, outcome: Outcome, moved: Collection[str]
) -> Outcome:
    scripts = scripts_of([request])
    dry_run = context.dry_run
    standings = _standings(context, request, host.judge_answers(scripts, outcome.packages))
    if dry_run:  # The host has only the old versions of what the dry run has moved.
        standings = [s for s in standings if not any(key in moved for key in s.packages)]
    due = [standing for standing in standings if standing.verdict == "unmet"]
    taken: list[str] = []
    if due and not dry_run:
        before = standings
        standings = _standings(context, request, host.give_answers(scripts, outcome.packages))
        given = {
            answer.question: now
            for answer, was, now in zip(scripts.answers, before, standings)
            if (was.verdict, now.verdict) == ("unmet", "met")
        }
        taken = list(given)
        due = list(given.values())
    failure = _failure(standings)
    # A dry run has vetted the answers of what it moves, and can learn no more of them here.
    notes = () if outcome.transaction and dry_run else _notes(standings)
    # A package that has just moved is not reported a second time.
    reconfigured = tuple(sorted({key for s in due for key in s.packages}.difference(moved)))
    if failure and taken:
        notes += (f"these answers did take effect: {listing(taken)}",)
    return Outcome(failure=failure, notes=notes, reconfigured=reconfigured)


def _standings(context: Context, request: Request, judgement: Judgement) -> Sequence[Standing]:
    """Also learns the secrets, since only its template says that a question is a password."""
    context.scrubber.add(request.state.debconf[name].value for name in judgement.passwords)
    if not (context.dry_run and context.transactions):
        return judgement.standings
    # A package that an earlier batch has only simulated may be the one that asks.
    return [
        Standing("unsure", s.packages) if s.verdict == "unknown" else s for s in judgement.standings
    ]


def _failure(standings: Sequence[Standing]) -> Failure | None:
    return joined([Failure(s.code or "error", s.reason) for s in standings if s.reason])


def _notes(standings: Sequence[Standing]) -> tuple[str, ...]:
    notes = [standing.note for standing in standings if standing.note]
    if any(standing.verdict == "unsure" for standing in standings):
        notes.append("not every answer was checked, since not every archive is at hand")
    return (listing(notes, separator="; "),) if notes else ()
