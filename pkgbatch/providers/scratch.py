"""A run's private directories, and the background download that may be writing to one."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import tempfile
from contextlib import suppress

from pkgbatch.workers.protocol import Folders


class Scratch:
    def __init__(self) -> None:
        self._paths: dict[str, str] = {}
        self.downloader = 0

    def folders(self) -> Folders:
        # /tmp is often in memory, and archives are large.
        roomy = (
            "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK) else None
        )
        for purpose in ("scratch", "downloads"):
            if purpose not in self._paths:
                self._paths[purpose] = tempfile.mkdtemp(prefix=f"pkgbatch-{purpose}-", dir=roomy)
        return Folders(**self._paths)

    def remove(self) -> None:
        if self.downloader:
            self._end_downloader()
        while self._paths:
            shutil.rmtree(self._paths.popitem()[1], ignore_errors=True)

    def _end_downloader(self) -> None:
        # It locks its directory while it lives; without the lock its pid may be another's by now.
        with suppress(OSError):
            descriptor = os.open(self._paths["downloads"], os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.killpg(self.downloader, signal.SIGKILL)
            finally:
                os.close(descriptor)
        self.downloader = 0
