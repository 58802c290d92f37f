"""Holds, and the mark that keeps autoremove off a declared package. Neither needs a transaction."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.records.failure import Failure
from pkgbatch.engine.records.outcome import Outcome, Outcomes, failed
from pkgbatch.engine.records.request import Request
from pkgbatch.providers import Database, ProviderError
from pkgbatch.text import listing


class Marks(NamedTuple):
    """By package, with the first request that asks for it."""

    holds: dict[str, Request]
    wanted: dict[str, Request]


def marks_due(host: Host, outcomes: Outcomes, before: Database) -> Marks:
    """`before` is the database before these requests changed anything."""
    declared: dict[str, Request] = {}
    for request, outcome in outcomes.items():
        for want, standing in zip(request.wants, outcome.standings or ()) if outcome.met else ():
            # A group's members are marked as the group's, so that they go with it.
            for key in () if want.removes or want.kind == "group" else standing.packages:
                if host.database.entry(key).present:
                    declared.setdefault(key, request)
    wanted = {key: declared[key] for key in host.automatic(list(declared))}
    return Marks(holds_due(host, outcomes, before), wanted)


def holds_due(host: Host, outcomes: Outcomes, before: Database) -> dict[str, Request]:
    holds: dict[str, Request] = {}
    for request, outcome in outcomes.items():
        hold = request.state.hold
        for key in outcome.packages if hold is not None else ():
            was, now = before.entry(key), host.database.entry(key)
            # An upgrade erases apt's hold and outdates a version lock, even if the state fails.
            due = (was.held and not was.same_as(now)) or (outcome.met and now.held != hold)
            if due and (now.present or not hold):
                holds.setdefault(key, request)
    return holds


def set_marks(
    host: Host,
    outcomes: Outcomes,
    due: Callable[[Database], Marks],
    before: Database | None = None,
) -> Outcomes:
    """The database, read afterwards, says whether they were set."""
    problem = Failure("error", "the package manager did not record it")
    if not outcomes:
        return {}
    try:
        before = before or host.database
        holds, wanted = due(before)
        if not holds and not wanted:
            return {}
        try:
            hold = [key for key, request in holds.items() if request.state.hold]
            host.mark(list(wanted), hold, [key for key in holds if key not in hold])
        except ProviderError as error:
            problem = Failure.of_error(error)
        after, unmarked = host.database, set(host.automatic(list(wanted)))
    except ProviderError as error:  # the database cannot be read
        return failed((r for r in outcomes if r.state.hold is not None), Failure.of_error(error))

    found = {}
    for request, outcome in outcomes.items():
        own = [key for key in outcome.packages if holds.get(key) is request]
        found[request] = _holds_set(request, own, before, after, problem)
        if own := [key for key in outcome.packages if wanted.get(key) is request]:
            note = f"{'would mark' if host.context.dry_run else 'marked'} {listing(own)} as wanted"
            if unmarked.intersection(own):
                note = f"could not mark {listing(own)} as wanted: {problem.message}"
            found[request] = found[request]._replace(notes=(note,))
    return found


def _holds_set(
    request: Request, keys: list[str], before: Database, after: Database, problem: Failure
) -> Outcome:
    hold = bool(request.state.hold)
    missed = [key for key in keys if after.entry(key).held != hold]
    message = f"could not {'hold' if hold else 'release'} {listing(missed)}: {problem.message}"
    return Outcome(
        failure=Failure(problem.reason, message) if missed else None,
        holds={k: hold for k in keys if k not in missed and before.entry(k).held != hold},
    )
