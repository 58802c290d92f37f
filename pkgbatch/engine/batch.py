"""Runs one batch: as one transaction if all goes well, and with bounded retries if not."""

from __future__ import annotations

from collections.abc import Sequence

from pkgbatch.engine.audit import Auditor
from pkgbatch.engine.blame import Blame
from pkgbatch.engine.commit import commit
from pkgbatch.engine.failure import Failure
from pkgbatch.engine.goal import Goal, all_wants, fail, hand_out
from pkgbatch.engine.host import Host, Retries
from pkgbatch.engine.isolation import Isolation
from pkgbatch.engine.recovery import inspect_after_repair
from pkgbatch.engine.repositories import failure_without_repository
from pkgbatch.providers.interface import Locked, ProviderError
from pkgbatch.providers.records import Solution, Want
from pkgbatch.scheduling.scheduler import Batch
from pkgbatch.text import quote

_MAX_FRUITLESS_ATTEMPTS = 2


class BatchRun:
    """Every attempt settles a state, or spends a refresh, a retry or a fruitless attempt."""

    def __init__(
        self,
        host: Host,
        auditor: Auditor,
        batch: Batch,
        goals: Sequence[Goal],
        upcoming: Sequence[Want],
        *,
        last: bool,
    ) -> None:
        self._host = host
        self._provider = host.provider
        self._auditor = auditor
        self._batch = batch
        self._goals = goals
        self._upcoming = upcoming
        self._last = last
        self._retries = Retries(host.context)
        self._fruitless = 0

    @property
    def _pending(self) -> list[Goal]:
        return [goal for goal in self._goals if goal.pending]

    def run(self) -> None:
        """Leaves the host locked, for the caller to release."""
        try:
            while not self._host.context.stopping:
                self._host.patiently(self._attempt)
                if not self._pending:
                    break
                self._host.release()
        except ProviderError as error:
            fail(self._pending, Failure.of_error(error))
        fail(self._pending, Failure("interrupted", "interrupted before its transaction began"))

    def _attempt(self) -> None:
        self._host.lock()
        # Another process may have done the work, or been killed at it, before we had the lock.
        inspect_after_repair(self._host, self._pending)
        loaded = self._pending
        if not loaded or not self._survey(loaded) or _files_withdrawn(loaded):
            return
        goals, solution = self._isolate()
        if solution is None or _files_withdrawn(loaded):
            return
        if self._fetch(goals, solution) and not self._host.context.stopping:
            self._commit(goals, solution)

    def _survey(self, goals: list[Goal]) -> bool:
        """Fail the goals that have no candidate. False: the metadata needs another load."""
        host, wants = self._host, all_wants(goals)
        max_age = host.freshness.max_age([goal.state for goal in goals])
        if not host.load(wants, self._batch.recommends, self._batch.from_repo, max_age):
            return False
        hand_out(goals, self._provider.survey(wants))
        if any(goal.having("unknown") for goal in goals) and host.freshness.doubt():
            return False
        for goal in goals:
            goal.fail_if("unknown", "refused")
            if goal.failure and goal.having("unknown") and host.metadata.faults:
                cause = f"a repository could not be read: {host.metadata.faults[0].message}"
                goal.failure = Failure("repository", f"{goal.failure.message}; {cause}")
            elif goal.pending:
                goal.failure = failure_without_repository(goal, host.metadata)
        return True

    def _isolate(self) -> tuple[list[Goal], Solution | None]:
        goals = self._pending
        accepted, solution, rejected = Isolation(goals, self._auditor.solve).run()
        # The others may only have been misled by such a file.
        for goal in [goal for goal in rejected if goal.has_files] or rejected:
            error, rival = rejected[goal]
            goal.failure = Failure.of_error(error)
            if rival is not None:
                named = quote(goals[rival].state.id)
                prefix = "" if named in str(error) else f"conflicts with the state {named}: "
                goal.failure = Failure("conflict", f"{prefix}{error}")
        return accepted, solution

    def _fetch(self, goals: list[Goal], solution: Solution) -> bool:
        faults = self._host.patiently(self._provider.fetch)
        if not faults:
            return True
        gone = any(fault.kind == "gone" for fault in faults)
        if not (self._retries.wait_for(faults) or (gone and self._host.freshness.doubt())):
            blame = Blame(goals, solution, faults)
            for goal in goals:
                goal.failure = blame.cause(goal, weak=True)
            if not any(goal.failure for goal in goals):
                fail(goals, Failure.of_fault(faults[0]))
        return False

    def _commit(self, goals: list[Goal], solution: Solution) -> None:
        self._work_ahead(goals, solution)
        before = self._host.database
        try:
            cause = commit(self._host, goals, solution)
        except Locked:
            self._host.release()  # the holder is changing the database: solve again afterwards
            raise
        self._auditor.report_losses(solution, before)
        if all(goal.pending for goal in goals):
            self._fruitless += 1
            if self._fruitless >= _MAX_FRUITLESS_ATTEMPTS:
                trouble = self._host.database.trouble or "the transaction did not make the change"
                fail(goals, cause or Failure("error", trouble))
        elif self._host.context.dry_run and not self._last:
            self._provider.pretend()

    def _work_ahead(self, goals: list[Goal], solution: Solution) -> None:
        if self._upcoming:
            self._provider.prefetch([*all_wants(goals), *self._upcoming])
            self._upcoming = ()
        # An upgrade or a removal may be of the package manager itself.
        only_adds = not any(self._host.database.entry(key).present for key in solution.outcome)
        if only_adds and not self._last and not self._host.context.dry_run:
            self._provider.expect_more()


def _files_withdrawn(loaded: Sequence[Goal]) -> bool:
    """Until the next load, a failed state's local file would be on offer to its neighbours."""
    return any(goal.failure and goal.has_files for goal in loaded)
