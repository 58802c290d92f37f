"""This module turns dnf's callbacks into progress and into entries of the commit's journal."""

import logging
from typing import Any, Dict, List

import dnf.callback

from pkgbatch.workers.rpm.installing.transcript import CommitJournal
from pkgbatch.workers.runtime import channel


class DownloadCallbacks(dnf.callback.DownloadProgress):
    """Reports the progress of downloads, and keeps the cause of each failure."""

    def __init__(self) -> None:
        self._done: Dict[Any, float] = {}
        self._total = 1
        self.causes: Dict[Any, str] = {}
        """This maps a package to its last mirror's answer. dnf only says that all failed."""

    def start(self, total_files: int, total_size: int, total_drpms: int = 0) -> None:
        self._done, self._total = {}, total_size or 1

    def progress(self, payload: Any, done: float) -> None:
        self._done[payload] = done
        channel.progress("download", str(payload), sum(self._done.values()) / self._total)

    def end(self, payload: Any, status: int, message: str) -> None:
        if status == dnf.callback.STATUS_MIRROR:
            self.causes[payload.pkg] = message
        elif status in (dnf.callback.STATUS_OK, dnf.callback.STATUS_ALREADY_EXISTS):
            self.causes.pop(payload.pkg, None)


class WarningCollector(logging.Handler):
    """Collects dnf's warnings within a block, since dnf only logs why a repository failed."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: List[str] = []

    def __enter__(self) -> "WarningCollector":
        logging.getLogger("dnf").addHandler(self)
        return self

    def __exit__(self, *_exception: object) -> None:
        logging.getLogger("dnf").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(" ".join(record.getMessage().split()))


class TransactionCallbacks(dnf.callback.TransactionProgress):
    """Tells the journal of each step, and credits output to the package last worked on."""

    def __init__(self, journal: CommitJournal) -> None:
        super().__init__()
        self._journal = journal
        self._current = ""

    def progress(
        self, package: Any, action: int, done: int, size: int, item: int, items: int
    ) -> None:
        # dnf's verification pass counts from zero again, and some steps have no package.
        if package and action != dnf.callback.PKG_VERIFY:
            self._current = str(package)
            self._journal.progress(getattr(package, "name", ""), (item or 0) / (items or 1))

    def scriptout(self, text: Any) -> None:
        self._journal.output(self._current, (text or b"").decode(errors="replace"))

    def error(self, message: str) -> None:
        self._journal.error(self._current, message)


class TrustConfiguredKeys(dnf.callback.KeyImport):
    """Accepts the key that a repository's configuration names, as `dnf -y` does."""

    def _confirm(self, *_details: Any) -> bool:
        return True
