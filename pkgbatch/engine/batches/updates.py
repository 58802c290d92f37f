"""This module checks, after `upgrade` or `latest`, that no source or fix was left out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.transaction.guards import without_architecture
from pkgbatch.engine.values import (
    Failure,
    Item,
    Outcome,
    Outcomes,
    Request,
    UpgradeRequest,
    for_each,
    joined,
)
from pkgbatch.protocol.names import matches
from pkgbatch.protocol.records import Update
from pkgbatch.providers import Standing, Want
from pkgbatch.providers.outages import Outages
from pkgbatch.scheduling.options import options_for
from pkgbatch.text import listing

_MAX_NAMES = 40


def verify_updates(host: Host, surveyor: Surveyor, policy: Policy, outcomes: Outcomes) -> Outcomes:
    def survey(request: Request) -> list[Standing]:
        with host.reading():
            surveyed = surveyor.survey([request], options_for([request.state]), "never", policy)
        return list(surveyed[request].judged.values()) if surveyed else []

    def verify(request: Request) -> Outcome:
        outcome = outcomes[request]
        verified = _verify(host, surveyor.outages, outcome, _due(request, outcome, survey))
        return verified.then(_idle_exclusions(host, request))

    due = (r for r, o in outcomes.items() if r.wants_newest and o.standings is not None)
    return for_each(due, verify)


def _idle_exclusions(host: Host, request: Request) -> Outcome:
    """A misspelt pattern protects nothing. It is no failure, as it may be for another family."""
    if not request.state.exclude:
        return Outcome()
    keys = [key for key, entry in host.database.packages.items() if entry.present]
    names = [*keys, *map(without_architecture, keys)]
    idle = [p for p in request.state.exclude if not any(matches(name, p) for name in names)]
    return Outcome(notes=(f"nothing installed matches {listing(idle)}",) if idle else ())


def _due(
    request: Request, outcome: Outcome, survey: Callable[[Request], list[Standing]]
) -> list[Update]:
    """Only once a package is installed can the provider tell whether it lacks a fix."""
    standings = list(outcome.judged.values())
    moves = {**outcome.changes, **outcome.dependencies}
    newcomers = [Item(Want("name", key, "latest")) for key, move in moves.items() if not move.old]
    if isinstance(request, UpgradeRequest) and newcomers:
        standings += survey(request.with_items(newcomers))
    # A note may say that the solver passed over a version of a package that is new on this host.
    is_new = any(not change.old for change in outcome.changes.values())
    if is_new and request.names_packages and any(standing.note for standing in standings):
        standings = survey(request) or standings
    return [update for standing in standings for update in standing.updates]


def _verify(host: Host, outages: Outages, outcome: Outcome, due: list[Update]) -> Outcome:
    left = [_with_hold(host, update) for update in due if not _has_arrived(host, update)]
    if outcome.failure:  # The failure explains the updates that had no obstacle.
        return Outcome(notes=skipped_notes(update for update in left if update.obstacle))
    fixes = [update for update in left if update.security and not update.intended]
    failures = []
    if unread := outages.unread:
        failures.append(Failure.of_error(outages.error("updates may have been missed", unread)))
    if fixes:
        named = (f"{u.key} {u.version}".strip() + f" ({_obstacle(u)})" for u in fixes)
        message = f"a security fix is left out: {listing(named, _MAX_NAMES)}"
        advice = "install that version by name to see why, or accept its absence with exclude"
        failures.append(Failure("unsolvable", message, tuple(fix.key for fix in fixes), advice))
    others = (update for update in left if update not in fixes)
    return Outcome(failure=joined(failures), notes=skipped_notes(others))


def _has_arrived(host: Host, update: Update) -> bool:
    entry = host.database.entry(update.key)
    if not entry.present:
        return True
    if not update.version or entry.condition != "installed":
        return False
    newest = entry.versions[-1]
    return newest == update.version or not host.is_older(newest, update.version)


def _with_hold(host: Host, update: Update) -> Update:
    if update.intended or not host.database.entry(update.key).held:
        return update
    return update._replace(obstacle="held", intended=True)


def _obstacle(update: Update) -> str:
    return update.obstacle or "the solver passed over it"


def skipped_notes(updates: Iterable[Update]) -> tuple[str, ...]:
    by_obstacle = defaultdict(set)
    for update in updates:
        by_obstacle[_obstacle(update)].add(update.key)
    notes = (f"skipped {', '.join(sorted(keys))} ({why})" for why, keys in by_obstacle.items())
    return tuple(sorted(notes))
