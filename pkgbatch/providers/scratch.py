"""A run's private directories, and the background download that may be writing to one."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import tempfile
from contextlib import suppress

from pkgbatch.providers.interface import ProviderError
from pkgbatch.workers.protocol import Folders


class Scratch:
    def __init__(self) -> None:
        self._paths: dict[str, str] = {}
        self.downloader = 0
        self.of_downloader: list[str] = []
        """Folders elsewhere that it may fill."""

    def folders(self) -> Folders:
        # /tmp is often in memory, and archives are large.
        roomy = (
            "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK) else None
        )
        try:
            for purpose in {"scratch", "downloads"} - self._paths.keys():
                self._paths[purpose] = tempfile.mkdtemp(prefix=f"pkgbatch-{purpose}-", dir=roomy)
        except OSError as error:
            raise ProviderError(f"cannot make a temporary directory: {error}") from None
        return Folders(**self._paths)

    def new_folder(self) -> str:
        """Others may pass through it, but only to a name that they are told."""
        scratch = self.folders().scratch
        folder = tempfile.mkdtemp(dir=scratch)
        for path in (scratch, folder):
            os.chmod(path, 0o711)
        return folder

    def remove(self) -> None:
        if self.downloader:
            self._end_downloader()
            for folder in self.of_downloader:
                shutil.rmtree(folder, ignore_errors=True)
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
