"""Gives each difference in the package database to exactly one state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from pkgbatch.engine.audit import askers_of
from pkgbatch.engine.goal import Goal
from pkgbatch.providers.records import Database, Entry, Solution
from pkgbatch.report import Change

Edges = Mapping[str, Sequence[str]]


def difference(before: Database, after: Database) -> dict[str, Change]:
    changes = {}
    for key in sorted({*before.packages, *after.packages}):
        old, new = before.entry(key), after.entry(key)
        if not old.same_as(new) and (change := _change(old, new)):
            changes[key] = change
    return changes


def _change(old: Entry, new: Entry) -> Change | None:
    was, now = ",".join(old.versions), ",".join(new.versions) if new.present else ""
    # Neither a half-installed package nor the files that a removal left count as installed.
    if not old.present and new.condition in ("broken", "residue"):
        return None
    if new.condition == "installed" and (not old.present or was == now):
        was = ""
    return Change(old=was, new=now) if was != now else None


def reach(keys: Iterable[str], *edges: Edges, known: set[str] | None = None) -> list[str]:
    """The keys and all that follows from them, apart from what is `known`, which grows."""
    known = set() if known is None else known
    found = [key for key in dict.fromkeys(keys) if key not in known]
    known.update(found)
    for key in found:
        for edge in edges:
            for target in edge.get(key, ()):
                if target not in known:
                    known.add(target)
                    found.append(target)
    return found


def credit(goals: Sequence[Goal], solution: Solution, changes: Mapping[str, Change]) -> None:
    askers = askers_of(goals, solution)
    own: dict[Goal, list[str]] = {goal: [] for goal in goals}
    for key, asking in askers.items():
        own[asking[0]].append(key)
    needed_by: dict[str, Goal] = {}
    known: set[str] = set()
    for goal in goals:
        reached = reach(own[goal], solution.requires, solution.attracts, known=known)
        needed_by.update(dict.fromkeys(reached, goal))
    # What no dependency explains, such as the alternative to a removed package, most likely
    # follows from a state that disturbed something already installed.
    disturbing = (needed_by[k] for k, change in changes.items() if change.old and k in needed_by)
    fallback = next(disturbing, goals[0])
    for key, change in changes.items():
        ledger = (
            askers[key][0].changes if key in askers else needed_by.get(key, fallback).dependencies
        )
        _enter(ledger, key, change)


def _enter(ledger: dict[str, Change], key: str, change: Change) -> None:
    """A retry may move a package a second time."""
    old = ledger.pop(key, change).old
    if old != change.new:
        ledger[key] = Change(old=old, new=change.new)
