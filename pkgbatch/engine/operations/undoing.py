"""`undo`: one transaction that takes a recorded run's packages back, under the usual guards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace

from pkgbatch.engine.context import Flag, RefreshPolicy
from pkgbatch.engine.host.host import Host, Transaction
from pkgbatch.engine.packages.install import Installation, Job
from pkgbatch.engine.packages.marks import Marks
from pkgbatch.engine.records.changeset import Changeset
from pkgbatch.engine.records.failure import Failure
from pkgbatch.engine.records.outcome import Outcome, result_of
from pkgbatch.engine.records.request import Request
from pkgbatch.engine.session import Session
from pkgbatch.engine.transaction.audit import Auditor, Rules
from pkgbatch.engine.transaction.guards import Guards
from pkgbatch.errors import PlanError, Problem
from pkgbatch.events import BatchStarted, Event
from pkgbatch.plan.states import PackageState
from pkgbatch.providers import Database, Provider, ProviderError, Want
from pkgbatch.report import Report
from pkgbatch.scheduling.options import Options
from pkgbatch.stored import runs
from pkgbatch.stored.runs import Move, Run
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

    The report has one state. Raises `PlanError` for an unknown run, or `StartError`.
    """
    record = runs.find_run(run)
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
        # With `hold`, it may move held packages. `_why_not` has refused those held since.
        state = PackageState(id=f"undo {run.id}", packages=(), hold=False)
        request, outcome = Request(state, (), 0), Outcome()
        try:
            if not (refusal := _why_not(run, host.database)):
                request = _from_cache(host, replace(request, wants=tuple(_wants(run.packages))))
                outcome = self._move_back(host, request, run.packages)
                outcome = outcome.then(_mark_back(host, run.packages, moved=outcome))
        except ProviderError as error:
            refusal = Failure.of_error(error)
        outcome = outcome.then(Outcome(failure=refusal, notes=tuple(_lasting(run))))
        result = result_of(
            request, outcome, dry_run=self._context.dry_run, idle="no package had to move"
        )
        if not result.ok and self._recorder.number is None:
            self._recorder.active = False  # or the next undo would take a refusal for the last run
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

    def offences(self, transaction: Transaction, changeset: Changeset) -> dict[str, Failure]:
        now = transaction.host.database
        return {
            key: Failure("conflict", f"it would also change {key}, which that run did not")
            for key, entry in changeset.solution.outcome.items()
            if entry.versions != now.entry(key).versions and key not in self._moves
        }


def _moved(moves: Mapping[str, Move]) -> Iterator[tuple[str, Move]]:
    return ((key, m) for key, m in moves.items() if m.before.versions != m.after.versions)


def _why_not(run: Run, database: Database) -> Failure | None:
    since, held = [], []
    for key, move in _moved(run.packages):
        entry = database.entry(key)
        now = tuple(entry.versions) if entry.present else ()
        half_way = not run.finished and set(now) <= {*move.before.versions, *move.after.versions}
        if now not in (move.before.versions, move.after.versions) and not half_way:
            since.append(f"{key} is now {','.join(now) or 'absent'}")
        elif (
            entry.held and not (move.before.held or move.after.held) and now != move.before.versions
        ):
            held.append(key)
    if since:
        return Failure("drift", f"packages have changed since run {run.id}: {listing(since)}")
    return Failure("held", f"{listing(held)} was held after run {run.id}") if held else None


def _wants(moves: Mapping[str, Move]) -> Iterator[Want]:
    for key, move in _moved(moves):
        before, after = move.before.versions, move.after.versions
        for version in (version for version in before if version not in after):
            yield Want("name", key, constraint=(("=", version),), hold=False)
        # Installing the old version replaces the new one, unless they stand side by side.
        side_by_side = len(before) > 1 or len(after) > 1
        for version in after if side_by_side or not before else ():
            if version not in before:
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


def _mark_back(host: Host, moves: Mapping[str, Move], moved: Outcome) -> Outcome:
    """After a failure, only for the packages that did go back."""
    now, back = host.database, {*moved.changes, *moved.dependencies}
    due = {key: m.before for key, m in moves.items() if key in back or not moved.failure}
    marks = {
        k: s.automatic for k, s in due.items() if s.automatic is not None and now.entry(k).present
    }
    automatic = set(host.automatic(list(marks)))
    wanted = [key for key, mark in marks.items() if not mark and key in automatic]
    unwanted = [key for key, mark in marks.items() if mark and key not in automatic]
    holds = {}
    for key, old in due.items():
        was_held = moves[key].after.held
        # An rpm's lock names a version, and outlasts the package.
        relock = key in back and host.family != "apt" and (old.held or was_held)
        if relock or (old.held != now.entry(key).held and (key in back or old.held != was_held)):
            holds[key] = old.held
    if holds or wanted:
        host.mark(wanted, *([k for k, held in holds.items() if held == v] for v in (True, False)))
    if unwanted:
        host.mark_automatic(unwanted)
    if missed := [key for key, held in holds.items() if host.database.entry(key).held != held]:
        return Outcome(failure=Failure("error", f"could not restore the hold on {listing(missed)}"))
    verb = "would restore" if host.context.dry_run else "restored"
    return Outcome(
        holds={key: old.held for key, old in due.items() if old.held != moves[key].after.held},
        notes=(f"{verb} the marks of {listing(wanted + unwanted)}",) if wanted or unwanted else (),
    )


def _lasting(run: Run) -> Iterator[str]:
    states = run.report.states
    ran = [s.id for s in states if s.kind == "step" and s.status in ("changed", "failed")]
    kinds = {
        "the steps and repositories": ran,
        "the purged files of": [key for key, move in run.packages.items() if move.purged],
        "the new answers of": [k for s in states if s.kind == "packages" for k in s.reconfigured],
    }
    return (f"cannot undo {what} {listing(names)}" for what, names in kinds.items() if names)
