"""This module takes the scripts' output away from libdnf5.

libdnf5 would keep all of a script's output in memory, and log it in pieces of 512 bytes, in which a
secret cannot be recognised. It has no setting for either, so a file takes the place of its pipe.
"""

import fcntl
import os
import stat
import tempfile
from contextlib import suppress
from typing import Set

from pkgbatch.workers.rpm.installing.transcript import CommitJournal

_MOST_DESCRIPTORS = 1024


class ScriptOutput:
    """Takes the place of libdnf5's pipe. Make it just before the run, to tell which pipe is new."""

    def __init__(self, scratch: str) -> None:
        self._reader, path = tempfile.mkstemp(dir=scratch)
        self._writer = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.unlink(path)
        self._earlier = _writable_pipes()

    def divert(self) -> None:
        """Replaces the pipe. At the first callback it exists, and no script has run yet."""
        for descriptor in _writable_pipes() - self._earlier:
            os.dup2(self._writer, descriptor)

    def take(self, journal: CommitJournal) -> str:
        """Returns the masked end of what has been printed since the last call."""
        masked = journal.read(self._reader)
        os.ftruncate(self._writer, 0)
        os.lseek(self._reader, 0, os.SEEK_SET)
        return masked.decode()

    def close(self) -> None:
        os.close(self._reader)
        os.close(self._writer)


def _writable_pipes() -> Set[int]:
    """Tries each descriptor, since a chroot may have no /proc to list them."""
    found = set()
    for descriptor in range(_MOST_DESCRIPTORS):
        with suppress(OSError):
            is_pipe = stat.S_ISFIFO(os.fstat(descriptor).st_mode)
            if is_pipe and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_WRONLY:
                found.add(descriptor)
    return found
