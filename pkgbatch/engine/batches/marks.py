"""This module sets holds, and the marks that guide autoremove. Neither needs a transaction."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.values import Failure, Outcome, Outcomes, Request, failed
from pkgbatch.providers import Database, Entry, ProviderError
from pkgbatch.text import listing


class Marks(NamedTuple):
    """Each field maps a package to the first request that asks for the change."""

    holds: dict[str, Request]
    wanted: dict[str, Request]
    automatic: Mapping[str, Request] = {}


def marks_due(host: Host, outcomes: Outcomes, before: Database) -> Marks:
    """Finds the marks to set. `before` is the database before these requests changed anything."""
    by_mark: dict[str, dict[str, Request]] = {"manual": {}, "keep": {}, "auto": {}}
    for request, outcome in outcomes.items():
        if not (outcome.met and request.names_packages):
            continue
        for item, standing in outcome.judged.items():
            # A group's members are marked as the group's, so that they go with it.
            is_group = item.want.kind == "group" or item.is_member
            if item.want.removes or is_group or item.is_dependency:
                continue
            for key in standing.packages:
                if host.database.entry(key).present:
                    by_mark[request.state.mark].setdefault(key, request)
    manual = by_mark["manual"]
    auto = by_mark["auto"]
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
        for key in outcome.named:
            was, now = before.entry(key), host.database.entry(key)
            # An upgrade erases apt's hold and outdates a version lock, even if the state fails.
            outdated = was.held and not was.same_as(now)
            due = outdated or (outcome.met and not _is_as_asked(now, hold))
            if due and (now.present or not hold):
                holds.setdefault(key, request)
    return holds


def _is_as_asked(entry: Entry, hold: bool) -> bool:
    return entry.held == hold and not entry.loose


def set_marks(
    host: Host, outcomes: Outcomes, due: Callable[[Database], Marks], before: Database | None = None
) -> Outcomes:
    """Sets the marks that are due, and reads the database afterwards to see that they hold."""
    problem = Failure("error", "the package manager did not record it")
    if not outcomes:
        return {}
    try:
        before = before or host.database
        holds, wanted, automatic = marks = due(before)
        if not any(marks):
            return {}
        try:
            if holds or wanted:
                host.mark(list(wanted), {key: bool(r.state.hold) for key, r in holds.items()})
            if automatic:
                host.mark_automatic(list(automatic))
        except ProviderError as error:
            problem = Failure.of_error(error)
        after = host.database
        now = set(host.automatic([*wanted, *automatic]))
        unmarked = (wanted.keys() & now) | (automatic.keys() - now)
    except ProviderError as error:  # The database cannot be read.
        return failed((r for r in outcomes if r.state.hold is not None), Failure.of_error(error))

    found = {}
    for request, outcome in outcomes.items():
        own = [key for key in outcome.packages if holds.get(key) is request]
        found[request] = _holds_set(request, own, before, after, problem)
        mark = "automatic" if request.state.mark == "auto" else "wanted"
        askers = automatic if request.state.mark == "auto" else wanted
        if own := [key for key in outcome.packages if askers.get(key) is request]:
            found[request] = found[request].then(_marks_set(host, own, mark, unmarked, problem))
    return found


def _marks_set(
    host: Host, keys: list[str], mark: str, unmarked: Collection[str], problem: Failure
) -> Outcome:
    if missed := [key for key in keys if key in unmarked]:
        message = f"could not mark {listing(missed)} as {mark}: {problem.message}"
        return Outcome(failure=Failure(problem.reason, message))
    verb = host.context.tense("marked", "mark")
    # A mark sets off no `onchanges`, but a host that lacks it is not as the plan says.
    return Outcome(notes=(f"{verb} {listing(keys)} as {mark}",), drifted=host.context.is_check)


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
    changed = [k for k in keys if k not in missed and not _is_as_asked(before.entry(k), hold)]
    failure = Failure(problem.reason, message) if missed else None
    return Outcome(failure=failure, holds=dict.fromkeys(changed, hold))
