"""This module turns libdnf5's callbacks into progress and into entries of the commit's journal."""

import functools
import sys
from typing import Any, Callable, Dict, List, Sequence

import libdnf5

from pkgbatch.workers.rpm.dnf5.logs import MaskedLog
from pkgbatch.workers.rpm.dnf5.script_output import ScriptOutput
from pkgbatch.workers.rpm.installing.transcript import CommitJournal
from pkgbatch.workers.runtime import channel


def _safe(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Prints a callback's exception, which would abort the process if it escaped."""

    @functools.wraps(callback)
    def guarded(*arguments: Any) -> Any:
        try:
            return callback(*arguments)
        except Exception:
            sys.__excepthook__(*sys.exc_info())
            return None

    return guarded


class DownloadCallbacks(libdnf5.repo.DownloadCallbacks):
    """Reports progress, and keeps the cause of each failure by the download's description."""

    def __init__(self) -> None:
        super().__init__()
        self.phase = "refresh"
        self.failures: Dict[str, str] = {}
        self._names: List[str] = []
        self._sizes: List[float] = []
        self._done: List[float] = []

    def add_new_download(self, _data: Any, description: str, size: float) -> int:
        self._names.append(description)
        self._sizes.append(max(size, 0) if self.phase == "download" else 0)
        self._done.append(0)
        return len(self._names) - 1

    def progress(self, number: int, _size: float, done: float) -> int:
        self._done[number] = min(done, self._sizes[number])
        channel.progress(self.phase, self._names[number], sum(self._done) / (sum(self._sizes) or 1))
        return 0

    def mirror_failure(self, number: int, message: str, _url: str, _metadata: str) -> int:
        self.failures[self._names[number]] = message
        return 0

    def end(self, number: int, status: int, message: str) -> int:
        if status == self.TransferStatus_ERROR:
            self.failures.setdefault(self._names[number], message)
        else:
            self.failures.pop(self._names[number], None)
        return 0


class TransactionCallbacks(libdnf5.rpm.TransactionCallbacks):
    """Tells the journal of each step, and of what each script printed and how it ended."""

    def __init__(
        self, transaction: Any, journal: CommitJournal, output: ScriptOutput, log: MaskedLog
    ) -> None:
        super().__init__()
        self._transaction = transaction
        self._journal = journal
        self._output = output
        self._log = log

    @_safe
    def before_begin(self, _total: int) -> None:
        self._output.divert()

    @_safe
    def elem_progress(self, item: Any, done: int, total: int) -> None:
        self._journal.progress(item.get_package().get_name(), (done + 1) / (total or 1))
        self._log.flush()

    @_safe
    def script_stop(self, _item: Any, nevra: Any, kind: int, code: int) -> None:
        build = f"{nevra.get_version()}-{nevra.get_release()}.{nevra.get_arch()}"
        package = f"{nevra.get_name()}-{build}"
        printed = self._output.take(self._journal)
        self._journal.output(package, printed)
        self._log.script_printed(printed)
        self._log.flush()
        if code:
            script = self.script_type_to_string(kind)
            early = (
                self.ScriptType_PRE_TRANSACTION,
                self.ScriptType_PRE_INSTALL,
                self.ScriptType_PRE_UNINSTALL,
            )
            message = f"the {script} script of {package} failed"
            self._journal.error(package, message, late=kind not in early)

    @_safe
    def unpack_error(self, item: Any) -> None:
        package = item.get_package().get_nevra()
        # Older releases only log rpm's reason.
        said: Sequence[str] = getattr(self._transaction, "get_rpm_messages", tuple)()
        self._journal.error(package, " ".join([f"cannot unpack {package}", *said[-1:]]))

    cpio_error = unpack_error
