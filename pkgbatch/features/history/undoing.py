"""`undo` takes a recorded run's packages back in one transaction, under the usual guards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing

from pkgbatch.engine.batches.summary import result_of
from pkgbatch.engine.context import Context, Flag, RefreshPolicy, repository_names
from pkgbatch.engine.core import Engine
from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import OpenTransaction
from pkgbatch.engine.values import Changeset, Failure, Item, Outcome, Request
from pkgbatch.errors import PlanError, Problem
from pkgbatch.events import Event
from pkgbatch.features.history.recorder import HistoryRecorder
from pkgbatch.features.history.runs import Move, Run, find_run, last_run
from pkgbatch.features.history.undoing_marks import MarksToRestore, versions_of
from pkgbatch.features.history.undoing_modules import (
    restore_groups,
    restore_modules,
    why_not_modules,
)
from pkgbatch.features.repositories.keeper import RepositoryKeeper
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.records import Options
from pkgbatch.providers import Database, Provider, ProviderError, Want
from pkgbatch.report import Report
from pkgbatch.text import listing

_OPTIONS = Options(recommends=False)


def undo(
    run: int | None = None,
    *,
    provider: str | Provider | None = None,
    dry_run: bool = False,
    refresh: RefreshPolicy = "auto",
    lock_timeout: float = 300,
    ignore_repositories: Iterable[str] = (),
    on_event: Callable[[Event], object] | None = None,
    stop: Flag | None = None,
) -> Report:
    """Reverses a run's changes to packages, holds, marks and modules, by default the last run's.

    The report has one state. Raises `PlanError` for an unknown run, or if it is not clear which
    run is the last. Raises `StartError` too.
    """
    record = last_run() if run is None else find_run(run)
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
        _undo(record, engine, recorder)
    return engine.report()


def _undo(run: Run, engine: Engine, recorder: HistoryRecorder) -> None:
    policy = _NothingElse(run.packages)
    packages = engine.start(policy)
    host = engine.host
    if run.subjects and run.report.provider != engine.report().provider:
        raise PlanError([Problem(None, f"run {run.id} was made with {run.report.provider}")])
    # With `hold`, it may move held packages. `_why_not` refuses those that were held since.
    state = PackageState(id=f"undo {run.id}", packages=(), hold=False)
    request = Request(state)
    outcome = Outcome()
    try:
        marks = MarksToRestore(run, host, recorder)
        start = host.database
        if not (refusal := _why_not(run, start) or why_not_modules(run, start) or marks.why_not()):
            request = request.with_items(map(Item, _wants(run.packages)))
            if request.items:
                request = _from_cache(engine, request, policy)
                outcome = packages.run_alone(request, _OPTIONS)
            if not (refusal := _not_back(run, host.database)):
                outcome = outcome.then(restore_modules(run, host, start))
                outcome = outcome.then(restore_groups(run, engine))
            outcome = outcome.then(marks.restore())
    except ProviderError as error:
        refusal = Failure.of_error(error)
    outcome = outcome.then(Outcome(failure=refusal, notes=tuple(_lasting(run))))
    if outcome.failure and not recorder.has_changes:
        recorder.stop()  # Otherwise the next undo would take a refusal for the last run.
    engine.finish([state], [result_of(request, outcome, host.context, "no package had to move")])


class _NothingElse(Policy):
    """An undo may move only the packages that the run moved."""

    sets_marks = False
    all_streams = True  # The old builds may be from a stream that is enabled only afterwards.

    def __init__(self, moves: Mapping[str, Move]) -> None:
        self._moves = moves

    def violations(self, transaction: OpenTransaction, changeset: Changeset) -> dict[str, Failure]:
        now = transaction.host.database
        return {
            key: Failure("conflict", f"it would also change {key}, which that run did not")
            for key, entry in changeset.solution.outcome.items()
            if entry.versions != now.entry(key).versions and key not in self._moves
        }

    def is_dispensable(self, key: str) -> bool:
        """The host did without what that run brought, such as a protected `libgcc-s1:i386`."""
        return key in self._moves and not self._moves[key].before.versions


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
        if now not in (before.versions, after.versions) and not half_way:
            since.append(f"{key} is now {','.join(now) or 'absent'}")
        elif entry.held and not (before.held or after.held) and now != before.versions:
            held.append(key)
    if since:
        return Failure("drift", f"packages have changed since run {run.id}: {listing(since)}")
    return Failure("held", f"{listing(held)} was held after run {run.id}") if held else None


def _not_back(run: Run, database: Database) -> Failure | None:
    keys = [
        key
        for key, move in run.packages.items()
        if move.changes_versions and versions_of(database.entry(key)) != move.before.versions
    ]
    return Failure("error", f"{listing(keys)} is not as before run {run.id}") if keys else None


def _wants(moves: Mapping[str, Move]) -> Iterator[Want]:
    for key, move in moves.items():
        before, after = move.before.versions, move.after.versions
        for version in (version for version in before if version not in after):
            yield Want("name", key, constraint=(("=", version),), hold=False)
        # Installing the old version replaces the new one, unless they stand side by side.
        side_by_side = len(before) > 1 or len(after) > 1
        if side_by_side or not before:
            for version in (version for version in after if version not in before):
                yield Want("name", key, "removed", (("=", version),), hold=False)


def _from_cache(engine: Engine, request: Request, policy: Policy) -> Request:
    """Takes the versions that the repositories have dropped from the manager's own cache."""
    host = engine.host
    if all(want.removes for want in request.wants):
        return request
    items = []
    with host.reading():
        found = engine.surveyor.survey([request], _OPTIONS, "never", policy)
        if found is None:  # A pin was mended, and the metadata must be loaded again.
            host.release()
            return _from_cache(engine, request, policy)
        for item, standing in found[request].judged.items():
            want = item.want
            lacking = standing.verdict == "unknown" and not want.removes and host.can("locks")
            if path := lacking and host.require("locks").cached(want.target, want.constraint[0][1]):
                want = want._replace(kind="file", target=path, constraint=())
            items.append(item.wanting(want))
    return request.with_items(items)


def _lasting(run: Run) -> Iterator[str]:
    """Yields a note for each kind of change that an undo cannot take back."""
    states = run.report.states
    ran = [s.id for s in states if s.kind == "step" and s.status in ("changed", "failed")]
    kinds = {
        "the steps and repositories": ran,
        "the purged files of": [key for key, move in run.packages.items() if move.purged],
        "the new answers of": [k for s in states if s.kind == "packages" for k in s.reconfigured],
    }
    return (f"cannot undo {what} {listing(names)}" for what, names in kinds.items() if names)
