"""This module sets up a folder that stands in for apt's cache during a commit.

It holds a link for each archive. A link leads to the original until a decompressed copy is whole,
so dpkg never waits for one, and reads the same package either way.
"""

import os
import signal
from contextlib import suppress
from typing import Any, Callable, Dict, Sequence

import apt_pkg

from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.database.dpkg import admin_path
from pkgbatch.workers.apt.decompression import storage
from pkgbatch.workers.apt.decompression.candidates import Archive
from pkgbatch.workers.replies import LockHeld
from pkgbatch.workers.runtime import file_locks, system


def clear_leftovers() -> None:
    """Removes a killed run's folder. It takes dpkg's lock, since a living run may be using it."""
    if os.path.lexists(storage.staging_folder()):
        with suppress(LockHeld):
            file_locks.take(admin_path("lock-frontend"))
            try:
                file_locks.require_free(admin_path("lock"))
                storage.clear(storage.staging_folder())
            finally:
                file_locks.drop(admin_path("lock-frontend"))


class Staging:
    """Fills the folder for one commit, and starts and stops the process that decompresses."""

    def __init__(self, archives: Sequence[Archive]) -> None:
        self._archives = archives
        self._decompressor = 0
        self.paths: Dict[str, str] = {storage.staged(a): a.package for a in archives}

    def start(self, new_installer: Callable[[], Any]) -> Any:
        """Returns an installer that reads this folder, or None if there is any doubt."""
        with suppress(OSError, apt_pkg.Error):
            room = storage.room(self._archives)
            installer = room and self._installer(new_installer)
            if installer:
                self._start_decompressor(room)
                return installer
        storage.clear(storage.staging_folder())
        storage.clear(storage.ahead_folder())
        return None

    @property
    def is_running(self) -> bool:
        return bool(self._decompressor)

    def stop(self) -> None:
        if self._decompressor:
            for kill in (os.kill, os.killpg):  # It may not have made its group yet.
                with suppress(ProcessLookupError):
                    kill(self._decompressor, signal.SIGKILL)
            os.waitpid(self._decompressor, 0)
            self._decompressor = 0
            storage.clear(storage.staging_folder())

    def _installer(self, new_installer: Callable[[], Any]) -> Any:
        """Makes the installer beside placeholders, since apt checks only a file's name and size."""
        storage.clear(storage.staging_folder())
        os.mkdir(storage.staging_folder(), 0o700)
        for archive in self._archives:
            with open(storage.staged(archive), "wb") as placeholder:
                placeholder.truncate(archive.size)
        with configuration.temporarily({"Dir::Cache::archives": storage.staging_folder()}):
            installer = new_installer()
        for archive in self._archives:
            storage.link(archive, archive.original)
        return installer

    def _start_decompressor(self, room: int) -> None:
        def decompress() -> None:
            from pkgbatch.workers.apt.decompression.during_commit import Decompressor

            Decompressor(self._archives, room, worker).run()

        worker = os.getpid()
        self._decompressor = system.in_background(decompress)
