"""This module reads and sets why a package is installed, which its last history entry records."""

import os
import shutil
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, Iterator, List

import libdnf.transaction

from pkgbatch.filesystem import leftovers
from pkgbatch.workers.rpm.nevra import Rpm

WANTED = libdnf.transaction.TransactionItemReason_USER
AUTOMATIC = (
    libdnf.transaction.TransactionItemReason_DEPENDENCY,
    libdnf.transaction.TransactionItemReason_WEAK_DEPENDENCY,
    libdnf.transaction.TransactionItemReason_CLEAN,
)
# This changes the last entry that installed or marked the package, in a finished transaction.
_AMEND = """
UPDATE trans_item SET reason = ? WHERE action != 8 AND id = (
    SELECT item.id FROM trans_item item
    JOIN trans ON trans.id = item.trans_id JOIN rpm USING (item_id)
    WHERE trans.state = 1 AND item.action NOT IN (3, 5, 7, 10) AND rpm.name = ? AND rpm.arch = ?
    ORDER BY item.trans_id DESC LIMIT 1
)
"""


@contextmanager
def reading_history(persistdir: str) -> Iterator[Any]:
    """Opens dnf's history for any user, and yields None if there is none yet."""
    path = os.path.join(persistdir, "history.sqlite")
    if not os.path.exists(path):  # Opening it would create it.
        yield None
        return
    with ExitStack() as stack:
        if not os.access(path, os.W_OK):  # libdnf needs to write, so other users copy it.
            folder = stack.enter_context(leftovers.private_folder())
            for part in filter(os.path.exists, (path, f"{path}-wal")):
                shutil.copyfile(part, os.path.join(folder, os.path.basename(part)))
            path = os.path.join(folder, os.path.basename(path))
        history = libdnf.transaction.Swdb(path)
        stack.callback(history.closeDatabase)
        yield history


def automatic(persistdir: str, packages: List[Rpm]) -> List[Rpm]:
    """Returns those of the packages that the history marks as mere dependencies."""
    with reading_history(persistdir) as history:
        return [
            package
            for package in (packages if history else ())
            if history.resolveRPMTransactionItemReason(package.name, package.arch, -1) in AUTOMATIC
        ]


def add_entry(history: Any) -> None:
    """Stores what has been noted in the history, as a transaction that moves no package."""
    last = history.last()
    version = last.end_rpmdb_version if last else ""
    history.beg(version, [], [], "pkgbatch mark")
    history.end(version)


def amend(persistdir: str, packages: List[Rpm], wanted: bool) -> List[Rpm]:
    """Changes the reason in each package's last entry, and returns those that need a new entry."""
    import sqlite3

    path = os.path.join(persistdir, "history.sqlite")
    reason = WANTED if wanted else AUTOMATIC[0]
    if os.path.exists(path):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as history, history:
            history.executemany(_AMEND, [(reason, p.name, p.arch) for p in packages])
    marked = automatic(persistdir, packages)
    return [package for package in packages if (package in marked) == wanted]
