"""`undo` takes a recorded run's packages back in one transaction, under the usual guards."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from pkgbatch.engine.batches.summary import result_of
from pkgbatch.engine.context import Context, Flag, RefreshPolicy, repository_names
from pkgbatch.engine.core import Engine
from pkgbatch.engine.hooks import Policy, Supply
from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.values import Changeset, Failure, Item, Outcome, Request, all_wants
from pkgbatch.errors import PlanError, Problem
from pkgbatch.events import Event
from pkgbatch.features.archives.supplier import Place, Supplier, place_of
from pkgbatch.features.history.recorder import HistoryRecorder
from pkgbatch.features.history.runs import Move, Run, find_run, last_run
from pkgbatch.features.history.undoing_archives import OldArchives
from pkgbatch.features.history.undoing_marks import MarksToRestore, versions_of
from pkgbatch.features.history.undoing_modules import (
    restore_groups,
    restore_modules,
    why_not_modules,
)
from pkgbatch.features.history.undoing_notes import notes_on, with_cure
from pkgbatch.features.history.undoing_part import keys_named, require_no_undo, with_companions
from pkgbatch.features.repositories.keeper import RepositoryKeeper
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.records import Options
from pkgbatch.providers import Database, Provider, ProviderError, Standing, Want
from pkgbatch.report import Report
from pkgbatch.text import listing

_OPTIONS = Options(recommends=False)


def undo(
    run: int | None = None,
    *,
    only: Iterable[str] | None = None,
    archives: str | os.PathLike[str] | None = None,
    provider: str | Provider | None = None,
    dry_run: bool = False,
    refresh: RefreshPolicy = "auto",
    lock_timeout: float = 300,
    ignore_repositories: Iterable[str] = (),
    on_event: Callable[[Event], object] | None = None,
    stop: Flag | None = None,
) -> Report:
    """Reverses a run's changes to packages, holds, marks and modules, by default the last run's.

    `only` limits that to these packages, and to what must move with them. Old versions are also
    looked for in `archives`, a folder or a URL.

    The report has one state. Raises `PlanError` for an unknown run, or if it is not clear which
    run is the last. Raises `StartError` too.
    """
    record = last_run() if run is None else find_run(run)
    if run is None and only is not None:
        require_no_undo(record)
    named = None if only is None else keys_named(record, [only] if isinstance(only, str) else only)
    place = _place_of_archives(record, archives)
    if not provider and record.report.provider != "none":
        provider = record.report.provider
    context = Context(
        dry_run=dry_run,
        refresh=refresh,
        lock_timeout=lock_timeout,
        ignore_repositories=repository_names(ignore_repositories),
        on_event=on_event,
        stop=stop,
    )
    recorder = HistoryRecorder(context, lambda: engine.report(), undoes=record.id)
    engine: Engine = Engine(provider, context, recorder, RepositoryKeeper())
    with closing(engine):
        supplier = Supplier(place, engine.host) if place else None
        recorder.old.archives = supplier.folder if supplier else None
        policy = _NothingElse(record, OldArchives(record, engine.host, supplier))
        _undo(record, named, engine, recorder, policy)
    return engine.report()


def _place_of_archives(run: Run, archives: str | os.PathLike[str] | None) -> Place | None:
    """By default that is the run's own folder, if it is still there."""
    if archives is None:
        return Path(run.archives) if run.archives and os.path.isdir(run.archives) else None
    place = place_of(archives)
    if isinstance(place, Path) and not place.is_dir():
        raise PlanError([Problem(None, f"there is no folder {place}")])
    return place


def _undo(
    run: Run,
    named: set[str] | None,
    engine: Engine,
    recorder: HistoryRecorder,
    policy: _NothingElse,
) -> None:
    packages = engine.start(policy)
    host = engine.host
    if run.subjects and run.report.provider != engine.report().provider:
        raise PlanError([Problem(None, f"run {run.id} was made with {run.report.provider}")])
    # With `hold`, it may move held packages. `_why_not` refuses those that were held since.
    state = PackageState(id=f"undo {run.id}", packages=(), hold=False)
    request = Request(state)
    outcome = Outcome()
    whole = run
    try:
        if named or policy.supply().archives:
            policy.prefer_old_versions()
        if named:
            run = policy.run = _part_of(run, named, request, engine)
            policy.prefer_old_versions()
        marks = MarksToRestore(run, host, recorder)
        start = host.database
        if not (refusal := _why_not(run, start) or why_not_modules(run, start) or marks.why_not()):
            requests = _requests(run, request, engine).values()
            request = request.with_items(item for own in requests for item in own.items)
            if request.items:
                outcome = with_cure(packages.run_alone(request, _OPTIONS), run, named)
            if not outcome.failure and (extra := list(_left_beside(run, host.database))):
                outcome = outcome.then(packages.run_alone(request.with_items(extra), _OPTIONS))
            if not (refusal := _not_back(run, host.database)):
                outcome = outcome.then(restore_modules(run, host, start))
                outcome = outcome.then(restore_groups(run, engine))
            outcome = outcome.then(marks.restore())
    except ProviderError as error:
        refusal = Failure.of_error(error)
    notes = notes_on(whole, run, outcome, host)
    outcome = outcome.then(Outcome(failure=refusal, notes=notes))
    if outcome.failure and not recorder.has_changes:
        recorder.stop()  # Otherwise the next undo would take a refusal for the last run.
    engine.finish([state], [result_of(request, outcome, host.context, "no package had to move")])


class _NothingElse(Policy):
    """An undo may move only the packages that the run moved."""

    sets_marks = False
    all_streams = True  # The old builds may be from a stream that is enabled only afterwards.

    def __init__(self, run: Run, archives: OldArchives) -> None:
        self.run = run
        self._archives = archives

    def supply(self) -> Supply:
        supply = self._archives.supply(self.run.packages)
        self.checksums = tuple(archive.build.checksum for archive in supply.archives)
        return supply

    def prefer_old_versions(self) -> None:
        moves = self.run.packages.items()
        self.pins = tuple((key, version) for key, move in moves for version in move.before.versions)

    def violations(self, transaction: OpenTransaction, changeset: Changeset) -> dict[str, Failure]:
        now = transaction.host.database
        return {
            key: Failure("conflict", f"it would also change {key}, which that run did not")
            for key, entry in changeset.solution.outcome.items()
            if entry.versions != now.entry(key).versions and key not in self.run.packages
        }

    def is_dispensable(self, key: str) -> bool:
        """The host did without what that run brought, such as a protected `libgcc-s1:i386`."""
        return key in self.run.packages and not self.run.packages[key].before.versions


def _part_of(run: Run, named: set[str], request: Request, engine: Engine) -> Run:
    """Returns the record as if the run had changed only these packages and their companions."""
    requests = _requests(run, request, engine)
    with engine.host.transaction(more=True) as transaction:
        engine.surveyor.load(list(requests.values()), _OPTIONS, engine.policy)
        keys = with_companions(named, requests, transaction)
    packages = {key: move for key, move in run.packages.items() if key in keys}
    return run.model_copy(update={"packages": packages, "modules": {}, "groups": {}})


def _why_not(run: Run, database: Database) -> Failure | None:
    """Refuses an undo if any of the run's packages has been moved or held since."""
    since = []
    held = []
    for key, move in run.packages.items():
        before, after = move.before, move.after
        entry = database.entry(key)
        if not move.changes_versions and before.held == after.held:
            continue
        now = versions_of(entry)
        # This run or an undo of it was killed, and rpm has left both versions.
        interrupted = not run.finished or entry.condition == "broken"
        half_way = interrupted and set(now) <= {*before.versions, *after.versions}
        if now not in (before.versions, after.versions) and not (half_way or _has_both(move, now)):
            since.append(f"{key} is now {','.join(now) or 'absent'}")
        elif entry.held and not (before.held or after.held) and now != before.versions:
            held.append(key)
    if since:
        return Failure("drift", f"packages have changed since run {run.id}: {listing(since)}")
    message = f"{listing(held)} was held after run {run.id}; release the hold to undo that run"
    return Failure("held", message) if held else None


def _not_back(run: Run, database: Database) -> Failure | None:
    keys = [
        key
        for key, move in run.packages.items()
        if move.changes_versions and versions_of(database.entry(key)) != move.before.versions
    ]
    return Failure("error", f"{listing(keys)} is not as before run {run.id}") if keys else None


def _wants(key: str, move: Move) -> Iterator[Want]:
    before, after = move.before.versions, move.after.versions
    for version in (version for version in before if version not in after):
        yield Want("name", key, constraint=(("=", version),), hold=False)
    # Installing the old version replaces the new one, unless they stand side by side.
    side_by_side = len(before) > 1 or len(after) > 1
    if side_by_side or not before:
        for version in (version for version in after if version not in before):
            yield Want("name", key, "removed", (("=", version),), hold=False)


def _left_beside(run: Run, database: Database) -> Iterator[Item]:
    """A kernel that the run swapped for another does not go when the old one comes back."""
    for key, move in run.packages.items():
        entry = database.entry(key)
        if entry.condition == "installed" and _has_both(move, entry.versions):
            for version in set(entry.versions).difference(move.before.versions):
                yield Item(Want("name", key, "removed", (("=", version),), hold=False))


def _has_both(move: Move, versions: Collection[str]) -> bool:
    before, after = set(move.before.versions), set(move.after.versions)
    return bool(before - after and after - before) and set(versions) == before | after


def _requests(run: Run, blank: Request, engine: Engine) -> dict[str, Request]:
    """Maps each package to its way back. A version that is gone may be in the manager's cache."""
    host = engine.host
    requests = {
        key: blank.with_items(map(Item, _wants(key, move))) for key, move in run.packages.items()
    }
    only_removes = all(want.removes for want in all_wants(requests.values()))
    if only_removes or not host.can("locks") or engine.policy.supply().is_complete:
        return requests
    found = None
    while found is None:  # After a pin is mended, the metadata must be loaded again.
        with host.reading():
            found = engine.surveyor.survey(
                list(requests.values()), _OPTIONS, "never", engine.policy
            )
    return {
        key: own.with_items(_from_cache(*pair, host) for pair in found[own].judged.items())
        for key, own in requests.items()
    }


def _from_cache(item: Item, standing: Standing, host: Host) -> Item:
    want = item.want
    lacking = standing.verdict == "unknown" and not want.removes
    if path := lacking and host.require("locks").cached(want.target, want.constraint[0][1]):
        return item.wanting(want._replace(kind="file", target=path, constraint=()))
    return item
