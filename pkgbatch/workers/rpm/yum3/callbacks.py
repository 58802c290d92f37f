"""This module turns yum's callbacks into progress and into entries of the commit's journal."""

import yum
import yum.rpmtrans
import yum.transactioninfo

MYPY = False
if MYPY:
    from typing import Any

    from pkgbatch.workers.rpm.installing.transcript import CommitJournal


class TransactionCallbacks(yum.rpmtrans.RPMBaseCallback):
    """Tells the journal of each step, and of the scripts' output and errors."""

    def __init__(self, journal):
        # type: (CommitJournal) -> None
        yum.rpmtrans.RPMBaseCallback.__init__(self)
        self._journal = journal

    def event(self, package, action, done, size, item, items):
        # type: (Any, int, int, int, int, int) -> None
        self._journal.progress(getattr(package, "name", package), float(item) / (items or 1))

    def scriptout(self, package, text):
        # type: (Any, Any) -> None
        is_member = isinstance(package, yum.transactioninfo.TransactionMember)
        self._journal.output(
            str(package.po if is_member else package), (text or b"").decode("utf-8", "replace")
        )

    def errorlog(self, message):
        # type: (Any) -> None
        self._journal.started = True
        self._journal.error(message.split()[-1], message)

    def filelog(self, package, action):
        # type: (Any, int) -> None
        """Does nothing, since yum writes its own log."""


class NoEvents(object):
    def event(self, *_details):
        # type: (Any) -> None
        """Does nothing, since `TransactionCallbacks` hears all that matters."""
