"""`undo`: one transaction that takes a recorded run's packages back, under the usual guards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from pkgbatch.api.session import Session
from pkgbatch.engine.batches.installation import Installation, Job
from pkgbatch.engine.batches.marks import Marks
from pkgbatch.engine.context import Flag, RefreshPolicy
from pkgbatch.engine.host.host import Host, Transaction
from pkgbatch.engine.transaction.audit import Auditor, Rules
from pkgbatch.engine.transaction.guards import Guards
from pkgbatch.engine.values.changeset import Changeset
from pkgbatch.engine.values.failure import Failure
from pkgbatch.engine.values.outcome import Outcome, result_of
from pkgbatch.engine.values.request import Request
from pkgbatch.errors import PlanError, Problem
from pkgbatch.events import BatchStarted, Event
from pkgbatch.features.history import runs
from pkgbatch.features.history.last_run import last_run
from pkgbatch.features.history.runs import Move, Run
from pkgbatch.features.history.undoing_marks import MarksToRestore, versions_of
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
    """Reverse a run's changes to packages, holds and marks; by default the last run's.

    The report has one state. Raises `PlanError` for an unknown run, or if it is not clear which
    run is the last. Raises `StartError` too.
    """
    record = last_run() if run is None else runs.find_run(run)
    if not provider and record.report.provider != "none":
        provider = record.report.provider
    session = _Undoing(
        provider,
        dry_run,
        refresh,
        lock_timeout,
        on_event=on_event,
        stop=stop,
        ignore_repositories=ignore_repositories,
    )
    with closing(session):
        session.undo(record)
    return session.report()


class _Undoing(Session):
    def undo(self, run: Run) -> None:
        host = self._started().host
        if run.packages and run.report.provider != self.report().provider:
            raise PlanError([Problem(None, f"run {run.id} was made with {run.report.provider}")])
        self._recorder.undoes = run.id
        # With `hold`, it may move held packages. `_why_not` has refused those held since.
        state = PackageState(id=f"undo {run.id}", packages=(), hold=False)
        request, outcome = Request(state, (), 0), Outcome()
        try:
            marks = MarksToRestore(host, run)
            if not (refusal := _why_not(run, host.database) or marks.why_not()):
                request = _from_cache(host, replace(request, wants=tuple(_wants(run.packages))))
                outcome = self._move_back(host, request, run.packages)
                outcome = outcome.then(marks.restore())
                refusal = _not_back(run, host.database)
        except ProviderError as error:
            refusal = Failure.of_error(error)
        outcome = outcome.then(Outcome(failure=refusal, notes=tuple(_lasting(run))))
        result = result_of(
            request, outcome, dry_run=self._context.dry_run, idle="no package had to move"
        )
        if not result.ok and not self._recorder.has_changes:
            self._recorder.stop()  # Otherwise the next undo would take a refusal for the last run.
        self._results.add([state], [result])

    def _move_back(self, host: Host, request: Request, moves: Mapping[str, Move]) -> Outcome:
        if not request.wants:
            return Outcome()
        self._context.emit(BatchStarted((request.state.id,)))
        auditor = Auditor(host, Guards(host.admits), lambda *_: True, (), _NothingElse(moves))
        job = Job({request: Outcome()}, _OPTIONS, {}, (), more=True)
        return _Unmarked(host, auditor, job).run()[request]


class _Unmarked(Installation):
    def _marks_due(self, before: Database) -> Marks:
        return Marks({}, {})


class _NothingElse(Rules):
    def __init__(self, moves: Mapping[str, Move]) -> None:
        self._moves = moves

    def violations(self, transaction: Transaction, changeset: Changeset) -> dict[str, Failure]:
        now = transaction.host.database
        return {
            key: Failure("conflict", f"it would also change {key}, which that run did not")
            for key, entry in changeset.solution.outcome.items()
            if entry.versions != now.entry(key).versions and key not in self._moves
        }

    def is_dispensable(self, key: str) -> bool:
        """The host did without what that run brought, such as a protected `libgcc-s1:i386`."""
        return key in self._moves and not self._moves[key].before.versions


def _moved(moves: Mapping[str, Move]) -> Iterator[tuple[str, Move]]:
    return ((key, move) for key, move in moves.items() if move.changes_versions)


def _why_not(run: Run, database: Database) -> Failure | None:
    since, held = [], []
    for key, move in run.packages.items():
        before, after, entry = move.before, move.after, database.entry(key)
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
        for key, move in _moved(run.packages)
        if versions_of(database.entry(key)) != move.before.versions
    ]
    return Failure("error", f"{listing(keys)} is not as before run {run.id}") if keys else None


def _wants(moves: Mapping[str, Move]) -> Iterator[Want]:
    for key, move in _moved(moves):
        before, after = move.before.versions, move.after.versions
        for version in (version for version in before if version not in after):
            yield Want("name", key, constraint=(("=", version),), hold=False)
        # Installing the old version replaces the new one, unless they stand side by side.
        side_by_side = len(before) > 1 or len(after) > 1
        if side_by_side or not before:
            for version in (version for version in after if version not in before):
                yield Want("name", key, "removed", (("=", version),), hold=False)


def _from_cache(host: Host, request: Request) -> Request:
    """For the versions that the repositories have dropped."""
    if all(want.removes for want in request.wants):
        return request
    with host.reading():
        found = host.survey([request], _OPTIONS, None) or {}
        wants = list(request.wants)
        for place, standing in enumerate(found[request].standings or ()):
            want = wants[place]
            lacking = standing.verdict == "unknown" and not want.removes
            if path := lacking and host.builds.cached(want.target, want.constraint[0][1]):
                wants[place] = want._replace(kind="file", target=path, constraint=())
    return replace(request, wants=tuple(wants))


def _lasting(run: Run) -> Iterator[str]:
    states = run.report.states
    ran = [s.id for s in states if s.kind == "step" and s.status in ("changed", "failed")]
    kinds = {
        "the steps and repositories": ran,
        "the purged files of": [key for key, move in run.packages.items() if move.purged],
        "the new answers of": [k for s in states if s.kind == "packages" for k in s.reconfigured],
    }
    return (f"cannot undo {what} {listing(names)}" for what, names in kinds.items() if names)
