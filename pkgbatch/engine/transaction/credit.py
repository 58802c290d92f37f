"""This module gives each difference in the package database to exactly one state."""

from __future__ import annotations

from collections.abc import Mapping

from pkgbatch.engine.values import Changeset, Outcome, Outcomes, Request
from pkgbatch.protocol.edges import reach
from pkgbatch.providers import Database, Entry
from pkgbatch.report import Change


def difference(before: Database, after: Database) -> dict[str, Change]:
    changes = {}
    for key in sorted({*before.packages, *after.packages}):
        old, new = before.entry(key), after.entry(key)
        if not old.same_as(new) and (change := _change(old, new)):
            changes[key] = change
    return changes


def module_changes(before: Database, after: Database) -> dict[str, Change]:
    names = sorted({*before.modules, *after.modules})
    choices = {name: (before.module(name).choice, after.module(name).choice) for name in names}
    return {name: Change(old=old, new=new) for name, (old, new) in choices.items() if old != new}


def _change(old: Entry, new: Entry) -> Change | None:
    was, now = ",".join(old.versions), ",".join(new.versions) if new.present else ""
    # Neither a half-installed package nor the files that a removal left count as installed.
    if not old.present and new.condition in ("broken", "residue"):
        return None
    if new.condition == "installed" and (not old.present or was == now):
        was = ""
    return Change(old=was, new=now) if was != now else None


def credit(changeset: Changeset, changes: Mapping[str, Change]) -> Outcomes:
    """Credits a package to the first request that names it, or else to the first that needs it."""
    solution = changeset.solution
    askers = changeset.askers
    requests = list(changeset.targets)
    needed_by: dict[str, Request] = {}
    known: set[str] = set()
    for place, request in enumerate(requests):
        unasked = [request] if request.has_dependencies else []
        keys = changeset.packages_of(request)
        own = (key for key in keys if askers.get(key, unasked)[:1] == [request])
        too_early = {key for key, earliest in changeset.earliest.items() if place < earliest}
        known |= too_early
        reached = reach(own, (solution.requires, solution.attracts), known=known)
        known -= too_early
        needed_by.update(dict.fromkeys(reached, request))
    # What no dependency explains, such as the alternative to a removed package, most likely
    # follows from a state that disturbed something already installed.
    disturbing = (needed_by[k] for k, change in changes.items() if change.old and k in needed_by)
    fallback = next(disturbing, requests[0])
    named: dict[Request, dict[str, Change]] = {request: {} for request in requests}
    needed: dict[Request, dict[str, Change]] = {request: {} for request in requests}
    for key, change in changes.items():
        share = named[askers[key][0]] if key in askers else needed[needed_by.get(key, fallback)]
        share[key] = change
    return {r: Outcome(changes=named[r], dependencies=needed[r]) for r in requests}


def with_modules(
    credited: Outcomes, changeset: Changeset, changes: Mapping[str, Change]
) -> Outcomes:
    """Credits a module to the first request that has one of its packages."""
    outcomes = dict(credited)
    for name, change in changes.items():
        members = set(changeset.solution.modular.get(name, ()))
        owners = [
            request
            for request, outcome in credited.items()
            if not members.isdisjoint([*changeset.packages_of(request), *outcome.dependencies])
        ]
        # A module that another one needs may bring no package.
        owners += [request for request in credited if any(w.may_be_module for w in request.wants)]
        owner = (owners or list(credited))[0]
        outcomes[owner] = outcomes[owner].then(Outcome(modules={name: change}))
    return outcomes
