"""This module checks debconf answers before a transaction, and sees that they take effect."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pkgbatch.engine.context import Context
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.values import (
    Changeset,
    Failure,
    Outcome,
    Outcomes,
    Request,
    for_each,
    joined,
    scripts_of,
)
from pkgbatch.protocol.records import Judgement
from pkgbatch.providers import Standing
from pkgbatch.text import listing


def vet_answers(host: Host, changeset: Changeset) -> Outcomes:
    """Fails the requests whose answers do not fit the packages that have just been fetched."""

    def vet(request: Request) -> Outcome:
        own = changeset.packages_of(request)
        judgement = host.judge_answers(scripts_of([request]), own, incoming=True)
        standings = _standings(host.context, request, judgement)
        # A package that keeps its own value is no reason to leave the others out.
        mistakes = [standing for standing in standings if standing.code != "unsupported"]
        return Outcome(failure=_failure(mistakes), notes=_notes(standings))

    return for_each((r for r in changeset.targets if _has_answers(host, r)), vet)


def give_answers(host: Host, outcomes: Outcomes) -> Outcomes:
    """Gives the requests that are met the answers that their packages lack."""
    moved = {key for o in outcomes.values() for key in (*o.changes, *o.dependencies)}
    due = (r for r, o in outcomes.items() if _has_answers(host, r) and o.met and not o.failure)
    return for_each(due, lambda request: _give(host, request, outcomes[request], moved))


def _has_answers(host: Host, request: Request) -> bool:
    """Tells whether there are answers that matter. rpm's packages ask no questions."""
    return bool(request.state.debconf) and host.can("debconf")


def _give(host: Host, request: Request, outcome: Outcome, moved: Collection[str]) -> Outcome:
    context = host.context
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
    """Returns the standings, and tells the scrubber which answers turned out to be passwords."""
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
