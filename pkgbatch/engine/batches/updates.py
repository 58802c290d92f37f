"""Judges `upgrade` and `latest` afterwards: every source was read, and no fix is left out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.transaction.guards import without_architecture
from pkgbatch.engine.values.failure import Failure, joined
from pkgbatch.engine.values.outcome import Outcome, Outcomes
from pkgbatch.engine.values.request import Request
from pkgbatch.protocol.exclusions import matches
from pkgbatch.protocol.records import Update
from pkgbatch.providers import ProviderError, Standing, Want
from pkgbatch.scheduling.options import options_for
from pkgbatch.text import listing

_MAX_NAMES = 40


def verify_updates(host: Host, outcomes: Outcomes) -> Outcomes:
    found = {}
    for request, outcome in outcomes.items():
        if request.wants_newest and outcome.standings is not None:
            try:
                verified = _verify(host, outcome, _due(host, request, outcome))
                found[request] = verified.then(_idle_exclusions(host, request))
            except ProviderError as error:
                found[request] = Outcome(failure=Failure.of_error(error))
    return found


def _idle_exclusions(host: Host, request: Request) -> Outcome:
    """A misspelt pattern protects nothing. It is no failure, as it may be for another family."""
    if not request.state.exclude:
        return Outcome()
    keys = [key for key, entry in host.database.packages.items() if entry.present]
    names = [*keys, *map(without_architecture, keys)]
    idle = [p for p in request.state.exclude if not any(matches(name, p) for name in names)]
    return Outcome(notes=(f"nothing installed matches {listing(idle)}",) if idle else ())


def _due(host: Host, request: Request, outcome: Outcome) -> list[Update]:
    """Only once a package is installed can the provider tell whether it lacks a fix."""
    standings = outcome.standings or ()
    moves = {**outcome.changes, **outcome.dependencies}
    if request.state.upgrade and (new := [key for key, move in moves.items() if not move.old]):
        newcomers = replace(request, wants=tuple(Want("name", key, "latest") for key in new))
        standings = [*standings, *(_survey(host, newcomers) or ())]
    # A note may say that the solver passed over a version of a package that is new on this host.
    is_new = any(not change.old for change in outcome.changes.values())
    if is_new and request.state.packages and any(standing.note for standing in standings):
        standings = _survey(host, request) or standings
    return [update for standing in standings for update in standing.updates]


def _survey(host: Host, request: Request) -> Sequence[Standing] | None:
    with host.reading():
        found = host.survey([request], options_for([request.state]), None)
    return found[request].standings if found else None


def _verify(host: Host, outcome: Outcome, due: list[Update]) -> Outcome:
    left = [_with_hold(host, update) for update in due if not _has_arrived(host, update)]
    if outcome.failure:  # it explains the updates that had no obstacle
        return Outcome(notes=skipped_notes(update for update in left if update.obstacle))
    fixes = [update for update in left if update.security and not update.intended]
    failures = []
    if unread := host.outages.unread:
        failures.append(host.outages.failure("updates may have been missed", unread))
    if fixes:
        named = (f"{u.key} {u.version}".strip() + f" ({_obstacle(u)})" for u in fixes)
        message = f"a security fix is left out: {listing(named, _MAX_NAMES)}"
        failures.append(Failure("unsolvable", message, tuple(fix.key for fix in fixes)))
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
