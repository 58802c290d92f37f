"""This module runs one transaction for the leading requests, as separate commands would."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain

from pkgbatch.engine.batches.installation import Installation, Job, Terms
from pkgbatch.engine.batches.marks import Marks, holds_due
from pkgbatch.engine.host.host import OpenTransaction
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.transaction.audit import Auditor
from pkgbatch.engine.transaction.commit import Committed, commit
from pkgbatch.engine.transaction.order import OutOfOrder, as_if_in_order
from pkgbatch.engine.transaction.shares import Shares, at_fault, salvage_in_order, shares_of
from pkgbatch.engine.values import Changeset, Failure, Outcome, Request, joined
from pkgbatch.footprints import in_order
from pkgbatch.footprints.reading import FootprintReader
from pkgbatch.protocol.edges import reach
from pkgbatch.providers import Database, Want


class InOrderInstallation(Installation):
    """The requests that it leaves for another call are missing from the outcomes."""

    def __init__(
        self, surveyor: Surveyor, auditor: Auditor, job: Job, terms: Terms, reader: FootprintReader
    ) -> None:
        super().__init__(surveyor, auditor, job)
        self._admit = terms.admit or in_order
        self._download_limit = terms.download_limit
        self._reader = reader
        self._shares: Shares = {}

    def _prepare(self, transaction: OpenTransaction) -> Changeset | None:
        # dpkg tries a failed script again in every transaction, and that must have one owner.
        if any(entry.condition == "broken" for entry in self._host.database.packages.values()):
            self._leave(self._from(self._ledger.pending[0])[1:])
        # A stream that a later state enables must not be on offer to an earlier one.
        later = self._ledger.pending[1:]
        if enabling := [r for r in later if any(want.may_be_module for want in r.wants)]:
            self._leave(self._from(enabling[0]))
        self._reader.forget_the_host()
        changeset = super()._prepare(transaction)
        while changeset:
            self._shares = shares_of(
                transaction, changeset, self._reader, self._surveyor.outages.unread
            )
            refused = list(self._shares)[self._admit(list(self._shares.values())) :]
            if not refused:
                return changeset
            self._leave(left := self._from(refused[0]))
            if not self._ledger.pending or any(request.alters_the_offer for request in left):
                return None
            changeset = self._choose(transaction)
            if changeset and not self._download(transaction, changeset):
                return None
        return None

    def _choose(self, transaction: OpenTransaction) -> Changeset | None:
        while True:
            joint = super()._choose(transaction)
            if self._stop_after_refusal() or (joint and self._stop_at_a_wait(transaction, joint)):
                continue
            try:
                return joint and as_if_in_order(transaction, joint)
            except OutOfOrder as error:
                self._leave(self._from(error.request))

    def _stop_at_a_wait(self, transaction: OpenTransaction, joint: Changeset) -> bool:
        """Leaves out the requests whose downloads would keep the first one waiting."""
        if self._download_limit is None or len(joint.targets) < 2:
            return False
        sizes = transaction.still_to_download(joint)
        edges = (joint.solution.requires, joint.solution.attracts)
        counted: set[str] = set()
        waited = 0
        for place, (request, targets) in enumerate(joint.targets.items()):
            own = reach(chain.from_iterable(targets.values()), edges, counted)
            waited += sum(sizes.get(key, 0) for key in own) if place else 0
            if waited > self._download_limit:
                self._leave(self._from(request))
                return True
        return False

    def _stop_after_refusal(self) -> bool:
        """Leaves out all after a refused request, which the caller may install by other means."""
        for request, outcome in self._ledger.items():
            if outcome.failure and not _native_fails_too(request, outcome.failure):
                following = self._from(request)[1:]
                self._leave(following)
                return bool(following)
        return False

    def _run_commit(
        self, transaction: OpenTransaction, changeset: Changeset, upcoming: Sequence[Want]
    ) -> Committed:
        if self._context.prefetch and self._commits == 1:
            left = (r for r in self._job.outcomes if r not in self._ledger and not r.state.removes)
            upcoming = [*(w for r in left for w in r.wants if w.kind == "name"), *upcoming]
        salvage = partial(salvage_in_order, self._shares)
        done = commit(transaction, changeset, self._ledger, upcoming, salvage)
        started = any(outcome.transaction for outcome in done.outcomes.values())
        faults = at_fault(self._shares, changeset, done.faults, self._host) if started else {}
        outcomes = dict(done.outcomes)
        for request, own in faults.items():  # Even a weak dependency fails the native command.
            failure = joined(list(map(Failure.of_fault, own)))
            outcomes[request] = outcomes[request].then(Outcome(failure=failure))
        first = next(iter(self._ledger))
        unfinished = (r for r, outcome in outcomes.items() if outcome.failure or not outcome.met)
        bystanders = [r for r in unfinished if r is not first and r not in faults]
        self._leave(bystanders)
        return done._replace(outcomes={r: o for r, o in outcomes.items() if r not in bystanders})

    def _marks_due(self, before: Database) -> Marks:
        """Returns only holds, since the transaction has set the native command's marks."""
        return Marks(holds_due(self._host, self._ledger, before), {})

    def _from(self, first: Request) -> Sequence[Request]:
        requests = list(self._ledger)
        return requests[requests.index(first) :]

    def _leave(self, requests: Collection[Request]) -> None:
        for request in requests:
            del self._ledger[request]


def _native_fails_too(request: Request, failure: Failure) -> bool:
    if failure.reason == "excluded":  # To apt-get, a version overrides a negative pin.
        return not any(want.constraint for want in request.wants)
    return failure.reason in ("not_found", "unsolvable")
