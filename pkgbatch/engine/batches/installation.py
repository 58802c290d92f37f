"""An `Installation` takes one batch through as many attempts as it needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pkgbatch.engine.batches.answers import vet_answers
from pkgbatch.engine.batches.availability import fail_unavailable
from pkgbatch.engine.batches.marks import Marks, marks_due, set_marks
from pkgbatch.engine.host.host import OpenTransaction
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.host.waiting import Retries
from pkgbatch.engine.transaction.audit import Auditor
from pkgbatch.engine.transaction.blame import Blame
from pkgbatch.engine.transaction.commit import Committed, commit
from pkgbatch.engine.transaction.isolation import Isolation
from pkgbatch.engine.transaction.recovery import inspect_after_repair
from pkgbatch.engine.values import Changeset, Failure, Ledger, Outcome, Outcomes, Request, failed
from pkgbatch.protocol.records import Options
from pkgbatch.providers import Database, ProviderError, Want

if TYPE_CHECKING:
    from pkgbatch.footprints import Admit

_MAX_FRUITLESS_COMMITS = 2


class Job(NamedTuple):
    """A job is a batch, with what the plan says of its surroundings."""

    outcomes: Outcomes
    """These are the batch's requests, as their check left them."""
    options: Options
    repository_steps: Mapping[str, str]
    """Maps a state to an earlier step that changes the repositories for it."""
    upcoming: Sequence[Want]
    """Later batches will want these, so they are downloaded meanwhile."""
    more: bool
    """If this is true, further states may follow."""


class Terms(NamedTuple):
    """On these terms, later states may join the first. `Session.install_in_order` explains them."""

    admit: Admit | None
    download_limit: int | None = None


class Installation:
    """Every attempt settles a state, or spends a refresh, a retry or a fruitless commit."""

    def __init__(self, surveyor: Surveyor, auditor: Auditor, job: Job) -> None:
        self._host = auditor.host
        self._context = auditor.host.context
        self._surveyor = surveyor
        self._auditor = auditor
        self._policy = auditor.policy
        self._job = job
        self._ledger = Ledger(job.outcomes)
        self._retries = Retries(self._context)
        self._commits = 0
        self._fruitless_commits = 0

    def run(self) -> Outcomes:
        host = self._host
        ledger = self._ledger
        before = None
        marks = None
        failure = Failure(
            "interrupted", "interrupted before its transaction began", advice="run again"
        )
        try:
            before = database = host.database
            while marks is None and not self._context.stopping:
                # If the commit meets a lock, its holder is changing the database: solve again.
                marks = host.wait_for_lock(lambda: self._attempt(database))
        except ProviderError as error:
            failure = Failure.of_error(error)
        ledger.record(failed(ledger.pending, failure))
        due = self._marks_due if marks is None else lambda _: marks
        ledger.record(set_marks(host, ledger, due, before))
        host.recorder.after_batch(host, self._surveyor)
        return ledger

    def _attempt(self, before: Database) -> Marks | None:
        """Returns the marks to set, once no state is pending."""
        host = self._host
        ledger = self._ledger
        with host.transaction(more=self._job.more) as transaction:
            # Another process may have done the work, or been killed at it, before we had the lock.
            ledger.record(inspect_after_repair(transaction, ledger.pending))
            if host.needs_repair:
                raise ProviderError(host.database.trouble).because("interrupted")
            changeset = self._prepare(transaction) if ledger.pending else None
            if changeset and not self._context.stopping:
                ledger.record(vet_answers(host, changeset))
                if not any(ledger[request].failure for request in changeset.targets):
                    self._commit(transaction, changeset)
            return None if ledger.pending else self._marks_due(before)

    def _marks_due(self, before: Database) -> Marks:
        if not self._policy.sets_marks:
            return Marks({}, {})
        return marks_due(self._host, self._ledger, before)

    def _prepare(self, transaction: OpenTransaction) -> Changeset | None:
        """Returns a solution whose archives are at hand, if there is one this time."""
        changeset = self._solve(transaction, self._ledger.pending)
        return changeset if changeset and self._download(transaction, changeset) else None

    def _solve(self, transaction: OpenTransaction, loaded: Sequence[Request]) -> Changeset | None:
        """Fails the states that cannot be solved. Returns None if there is nothing to commit."""
        ledger = self._ledger

        def must_reload() -> bool:
            return any(o.failure for r, o in ledger.items() if r.alters_the_offer and r in loaded)

        surveyed = self._survey(loaded)
        ledger.record(surveyed or {})
        if surveyed is None or must_reload():
            return None
        changeset = self._choose(transaction)
        return None if must_reload() else changeset

    def _survey(self, requests: Sequence[Request]) -> Outcomes | None:
        """Fails the requests that have no candidate. Returns None if another load is needed."""
        surveyor = self._surveyor
        refresh = surveyor.freshness.refresh_for(requests)
        found = surveyor.survey(requests, self._job.options, refresh, self._policy)
        if found is None:
            return None
        has_unknowns = any(outcome.having("unknown") for outcome in found.values())
        if has_unknowns and surveyor.freshness.request_refresh():
            return None
        return fail_unavailable(found, surveyor.outages, self._job.repository_steps)

    def _choose(self, transaction: OpenTransaction) -> Changeset | None:
        ledger = self._ledger

        def solve(requests: list[Request]) -> Changeset:
            return self._auditor.solve(transaction, {r: ledger[r] for r in requests})

        changeset, rejected = Isolation(ledger.pending, solve, self._host.unsolvable_alone).run()
        drift = any(o.failure and o.failure.reason == "drift" for o in rejected.values())
        # The lock may be newer than the metadata.
        if drift and self._surveyor.freshness.request_refresh():
            return None
        ledger.record(rejected)
        return changeset

    def _download(self, transaction: OpenTransaction, changeset: Changeset) -> bool:
        """Tells whether all is at hand. With no retry left, it fails the states that lack any."""
        unkept = transaction.recorder.keep_outgoing(self._host, self._surveyor, changeset)
        if unkept is None:
            return False
        faults = unkept or transaction.fetch(changeset) or self._policy.archive_faults()
        gone = any(fault.kind == "gone" for fault in faults)
        retry = self._retries.wait_for(faults) or (
            gone and self._surveyor.freshness.request_refresh()
        )
        if faults and not retry:
            blame = Blame(changeset, faults)
            causes = {r: blame.cause(r, weak=True) for r in changeset.targets}
            blamed = {r: Outcome(failure=cause) for r, cause in causes.items() if cause}
            self._ledger.record(blamed or failed(causes, Failure.of_fault(faults[0])))
        return not faults

    def _run_commit(
        self, transaction: OpenTransaction, changeset: Changeset, upcoming: Sequence[Want]
    ) -> Committed:
        return commit(transaction, changeset, self._ledger, upcoming)

    def _commit(self, transaction: OpenTransaction, changeset: Changeset) -> None:
        before = self._host.database
        upcoming = () if self._commits else self._job.upcoming
        self._commits += 1
        outcomes, cause, _ = self._run_commit(transaction, changeset, upcoming)
        self._ledger.record(outcomes)
        self._auditor.report_losses(changeset, before)
        if all(outcome.pending for outcome in outcomes.values()):
            self._fruitless_commits += 1
            if self._fruitless_commits >= _MAX_FRUITLESS_COMMITS:
                trouble = self._host.database.trouble or "the transaction did not make the change"
                self._ledger.record(failed(outcomes, cause or Failure("error", trouble)))
