"""Holds, and the mark that keeps autoremove off a declared package. Neither needs a transaction."""

from __future__ import annotations

from collections.abc import Sequence

from pkgbatch.engine.failure import Failure
from pkgbatch.engine.goal import Goal
from pkgbatch.engine.host import Host
from pkgbatch.providers.interface import ProviderError
from pkgbatch.providers.records import Database
from pkgbatch.text import listing


def set_marks(host: Host, goals: Sequence[Goal], before: Database) -> None:
    """`before` is the database before these goals changed anything."""
    holds, wanted = _holds_to_set(goals, before, host.database), _to_mark_wanted(host, goals)
    if not holds and not wanted:
        return
    reason, problem = Failure("error", "the package manager did not record it")
    try:
        host.release()
        host.lock()
        hold = [key for key, goal in holds.items() if goal.state.hold]
        host.provider.mark(list(wanted), hold, [key for key in holds if key not in hold])
    except ProviderError as error:
        reason, problem = Failure.of_error(error)
    host.release()

    for key, goal in holds.items():
        held = host.database.entry(key).held
        if held != goal.state.hold:
            verb = "hold" if goal.state.hold else "release"
            goal.failure = goal.failure or Failure(reason, f"could not {verb} {key}: {problem}")
        elif held != before.entry(key).held:
            goal.holds[key] = held
    left = set(_automatic(host, list(wanted)))
    for goal in dict.fromkeys(wanted.values()):
        own = [key for key in goal.packages if wanted.get(key) is goal]
        if left.intersection(own):
            goal.notes.append(f"could not mark {listing(own)} as wanted: {problem}")
        else:
            verb = "would mark" if host.context.dry_run else "marked"
            goal.notes.append(f"{verb} {listing(own)} as wanted")


def _holds_to_set(goals: Sequence[Goal], before: Database, now: Database) -> dict[str, Goal]:
    holds: dict[str, Goal] = {}
    for goal in goals:
        for key in goal.packages if goal.state.hold is not None else ():
            was, entry = before.entry(key), now.entry(key)
            # An upgrade erases apt's hold and outdates a version lock, even if the state fails.
            moved = was.held and not was.same_as(entry)
            due = moved or (goal.met and entry.held != goal.state.hold)
            if due and (entry.present or not goal.state.hold):
                holds.setdefault(key, goal)
    return holds


def _to_mark_wanted(host: Host, goals: Sequence[Goal]) -> dict[str, Goal]:
    declared: dict[str, Goal] = {}
    for goal in (goal for goal in goals if goal.met and not goal.state.removes):
        for want, standing in zip(goal.wants, goal.standings):
            # A group's members are marked as the group's, so that they go with it.
            for key in standing.packages if want.kind != "group" else ():
                if host.database.entry(key).present:
                    declared.setdefault(key, goal)
    return {key: declared[key] for key in _automatic(host, list(declared))}


def _automatic(host: Host, packages: list[str]) -> list[str]:
    """Marks that cannot be read do not make an installed package a failure."""
    try:
        return host.provider.automatic(packages) if packages else []
    except ProviderError as error:
        host.context.warn(f"cannot read which packages are marked as wanted: {error}")
        return []
