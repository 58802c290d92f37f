"""One transaction for as many leading requests as it can serve just as separate commands would."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pkgbatch.engine.host.host import Transaction
from pkgbatch.engine.packages.install import Installation
from pkgbatch.engine.packages.marks import Marks, holds_due
from pkgbatch.engine.records.changeset import Changeset
from pkgbatch.engine.records.failure import Failure
from pkgbatch.engine.records.request import Request
from pkgbatch.engine.transaction.order import OutOfOrder, as_if_in_order
from pkgbatch.providers import Database


class InOrderInstallation(Installation):
    """The requests that it leaves for another call are missing from the outcomes."""

    def _choose(self, transaction: Transaction) -> Changeset | None:
        while True:
            joint = super()._choose(transaction)
            if self._stop_after_refusal():
                continue
            try:
                return joint and as_if_in_order(transaction, joint)
            except OutOfOrder as error:
                self._leave(self._from(error.request))

    def _stop_after_refusal(self) -> bool:
        """The caller may get its way by other means, and what follows must then come after that."""
        for request, outcome in self._ledger.outcomes.items():
            if outcome.failure and not _native_fails_too(request, outcome.failure):
                following = self._from(request)[1:]
                self._leave(following)
                return bool(following)
        return False

    def _commit(self, transaction: Transaction, changeset: Changeset) -> None:
        super()._commit(transaction, changeset)
        outcomes = list(self._ledger.outcomes.items())[1:]
        self._leave([r for r, o in outcomes if o.pending and not (o.changes or o.dependencies)])

    def _marks_due(self, before: Database) -> Marks:
        """The transaction has set the marks that the native command sets."""
        return Marks(holds_due(self._host, self._ledger.outcomes, before), {})

    def _from(self, first: Request) -> Sequence[Request]:
        requests = list(self._ledger.outcomes)
        return requests[requests.index(first) :]

    def _leave(self, requests: Collection[Request]) -> None:
        ledger = self._ledger
        ledger.outcomes = {r: o for r, o in ledger.outcomes.items() if r not in requests}


def _native_fails_too(request: Request, failure: Failure) -> bool:
    if failure.reason == "excluded":  # to apt-get, a version overrides a negative pin
        return not any(want.constraint for want in request.wants)
    return failure.reason in ("not_found", "unsolvable")
