"""This module puts back the rpm modules, and the manager's record of groups, of an undone run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pkgbatch.engine.core import Engine
from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.transaction.credit import module_changes
from pkgbatch.engine.values import Failure, Outcome
from pkgbatch.features.history.runs import ModuleSnapshot, Run
from pkgbatch.features.modularity.module_runner import left_behind
from pkgbatch.protocol.records import ModuleSetting, Options
from pkgbatch.providers import Database, ProviderError
from pkgbatch.text import listing


def why_not_modules(run: Run, database: Database) -> Failure | None:
    """Refuses an undo if somebody has made another choice for one of the run's modules since."""
    since = [
        f"{name} is now {now or 'reset'}"
        for name, move in run.modules.items()
        for now in [database.module(name).choice]
        if now not in (_setting(move.before).choice, _setting(move.after).choice)
    ]
    message = f"modules have changed since run {run.id}: {listing(since)}"
    return Failure("drift", message) if since else None


def restore_modules(run: Run, host: Host, start: Database) -> Outcome:
    """`start` is the database before the undo, whose transaction may itself enable a stream."""
    before = host.database
    goal = {name: start.module(name) for name in before.modules}
    goal.update((name, _setting(move.before)) for name, move in run.modules.items())
    due = {name: setting for name, setting in goal.items() if before.module(name) != setting}
    if not due:
        return Outcome()
    with host.transaction(more=True) as transaction:
        transaction.set_modules(due)
    changes = module_changes(before, host.database)
    # A dry run cannot tell which stream a simulated package is from.
    names = () if host.context.dry_run else run.modules.keys() & changes
    notes = tuple(note for name in sorted(names) for note in left_behind(host, name))
    return Outcome(modules=changes, notes=notes, drifted=not changes)


def restore_groups(run: Run, engine: Engine) -> Outcome:
    host = engine.host
    due = _groups_due(run, host)
    if not due:
        return Outcome()
    # A group that goes takes its members with it, or leaves them as mere dependencies.
    members = [
        key
        for key, move in run.packages.items()
        if move.before.automatic is False and (move.after.automatic or not move.after.versions)
    ]
    names = listing(f"@{group}" for group in due)
    try:
        _record_groups(due, members, engine)
    except ProviderError as error:
        if error.reason in ("locked", "interrupted") or not any(due.values()):
            raise
        # Only a repository knows the group, and the packages and their marks matter more.
        cure = f"`undo {run.id}` does that once a repository has it"
        return Outcome(notes=(f"cannot restore the manager's record of {names} ({error}); {cure}",))
    if not host.context.dry_run and (missed := _groups_due(run, host)):
        return Outcome(failure=Failure("error", f"could not restore the group {listing(missed)}"))
    verb = host.context.tense("restored", "restore")
    return Outcome(notes=(f"{verb} the manager's record of {names}",), drifted=True)


def _record_groups(due: Mapping[str, bool], members: Sequence[str], engine: Engine) -> None:
    loaded = None
    while loaded is None:
        with engine.host.transaction(more=True) as transaction:
            refresh = engine.surveyor.freshness.refresh_for([]) if any(due.values()) else "never"
            loaded = engine.surveyor.survey([], Options(), refresh, Policy())
            if loaded is not None:
                transaction.set_groups(due, members)


def _groups_due(run: Run, host: Host) -> dict[str, bool]:
    recorded = host.groups() if run.groups else set()
    return {group: not now for group, now in run.groups.items() if (group in recorded) == now}


def _setting(snapshot: ModuleSnapshot) -> ModuleSetting:
    return ModuleSetting(snapshot.stream or "", snapshot.profiles, snapshot.disabled)
