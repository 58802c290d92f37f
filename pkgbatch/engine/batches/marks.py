"""Holds, and the mark that keeps autoremove off a declared package. Neither needs a transaction."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.values.failure import Failure
from pkgbatch.engine.values.outcome import Outcome, Outcomes, failed
from pkgbatch.engine.values.request import Request
from pkgbatch.providers import Database, Entry, ProviderError
from pkgbatch.text import listing


class Marks(NamedTuple):
    """By package, with the first request that asks for it."""

    holds: dict[str, Request]
    wanted: dict[str, Request]
    automatic: Mapping[str, Request] = {}


def marks_due(host: Host, outcomes: Outcomes, before: Database) -> Marks:
    """`before` is the database before these requests changed anything."""
    by_mark: dict[str, dict[str, Request]] = {"manual": {}, "keep": {}, "auto": {}}
    for request, outcome in outcomes.items():
        declared, names = by_mark[request.state.mark], outcome.met and request.state.packages
        for want, standing in zip(request.wants, outcome.standings or ()) if names else ():
            # A group's members are marked as the group's, so that they go with it.
            unmarked = want.removes or want.kind == "group" or want in request.unnamed
            for key in () if unmarked else standing.packages:
                if host.database.entry(key).present:
                    declared.setdefault(key, request)
    manual, auto = by_mark["manual"], by_mark["auto"]
    now = set(host.automatic([*manual, *auto]))
    wanted = {key: request for key, request in manual.items() if key in now}
    automatic = {key: r for key, r in auto.items() if key not in now and key not in manual}
    return Marks(holds_due(host, outcomes, before), wanted, automatic)


def holds_due(host: Host, outcomes: Outcomes, before: Database) -> dict[str, Request]:
    holds: dict[str, Request] = {}
    for request, outcome in outcomes.items():
        hold = request.state.hold
        if hold is None:
            continue
        for key in outcome.named_by(request):
            was, now = before.entry(key), host.database.entry(key)
            # An upgrade erases apt's hold and outdates a version lock, even if the state fails.
            due = (was.held and not was.same_as(now)) or (
                outcome.met and not _is_as_asked(now, hold)
            )
            if due and (now.present or not hold):
                holds.setdefault(key, request)
    return holds


def _is_as_asked(entry: Entry, hold: bool) -> bool:
    return entry.held == hold and not entry.loose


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
        holds, wanted, automatic = marks = due(before)
        if not any(marks):
            return {}
        try:
            hold = [key for key, request in holds.items() if request.state.hold]
            if holds or wanted:
                host.mark(list(wanted), hold, [key for key in holds if key not in hold])
            if automatic:
                host.mark_automatic(list(automatic))
        except ProviderError as error:
            problem = Failure.of_error(error)
        after, now = host.database, set(host.automatic([*wanted, *automatic]))
        unmarked = (wanted.keys() & now) | (automatic.keys() - now)
    except ProviderError as error:  # the database cannot be read
        return failed((r for r in outcomes if r.state.hold is not None), Failure.of_error(error))

    found = {}
    for request, outcome in outcomes.items():
        own = [key for key in outcome.packages if holds.get(key) is request]
        found[request] = _holds_set(request, own, before, after, problem)
        mark, askers = (
            ("automatic", automatic) if request.state.mark == "auto" else ("wanted", wanted)
        )
        if own := [key for key in outcome.packages if askers.get(key) is request]:
            found[request] = found[request].then(_marks_set(host, own, mark, unmarked, problem))
    return found


def _marks_set(
    host: Host, keys: list[str], mark: str, unmarked: Collection[str], problem: Failure
) -> Outcome:
    if missed := [key for key in keys if key in unmarked]:
        message = f"could not mark {listing(missed)} as {mark}: {problem.message}"
        return Outcome(failure=Failure(problem.reason, message))
    verb = "would mark" if host.context.dry_run else "marked"
    # A mark sets off no `onchanges`, but a host that lacks it is not as the plan says.
    drift = host.context.dry_run and host.context.strict
    return Outcome(notes=(f"{verb} {listing(keys)} as {mark}",), drifted=drift)


def _holds_set(
    request: Request, keys: list[str], before: Database, after: Database, problem: Failure
) -> Outcome:
    hold = bool(request.state.hold)
    missed = [key for key in keys if not _is_as_asked(after.entry(key), hold)]
    if hold and any(after.entry(key).loose for key in missed):
        problem = Failure(
            "error", "another entry of its version lock lets it move; delete that one"
        )
    message = f"could not {'hold' if hold else 'release'} {listing(missed)}: {problem.message}"
    return Outcome(
        failure=Failure(problem.reason, message) if missed else None,
        holds={
            k: hold for k in keys if k not in missed and not _is_as_asked(before.entry(k), hold)
        },
    )
