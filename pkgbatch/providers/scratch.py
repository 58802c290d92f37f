"""This module keeps a run's private folders, and ends the background jobs that write to them."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from pkgbatch.filesystem import files, leftovers
from pkgbatch.protocol.records import Folders
from pkgbatch.providers.interface import ProviderError

_PASSABLE = 0o711
"""The manager's download user must reach the folders that are lent to it."""


class Scratch:
    def __init__(self) -> None:
        self._folder: leftovers.Temporary | None = None
        self._temporary: str | None = None
        self.outside_folders: list[str] = []
        """The run may also fill these, with decompressed archives."""

    def folders(self) -> Folders:
        return Folders(*(os.path.join(self._root(), name) for name in Folders._fields))

    def new_private_folder(self) -> str:
        return tempfile.mkdtemp(dir=self._root())

    def for_one_load(self) -> str:
        """Returns an empty folder, and deletes what the last caller has left in it."""
        folder = os.path.join(self._root(), "query")
        shutil.rmtree(folder, ignore_errors=True)
        files.make_folder(folder, files.PRIVATE_FOLDER)
        return folder

    def new_folder(self) -> str:
        """Makes a folder that others may pass through, but only to a name that they are told."""
        folder = self.new_private_folder()
        os.chmod(folder, _PASSABLE)
        return folder

    def for_native_tools(self) -> str | None:
        """Returns a stand-in for /tmp, for a worker that may be stopped, unless TMPDIR is set.

        apt checks signatures there as its download user, so it is open to whoever knows its name.
        """
        if self._temporary is None and "TMPDIR" not in os.environ:
            self._temporary = self.new_folder()
            os.chmod(self._temporary, 0o1777)
        return self._temporary

    def _root(self) -> str:
        if self._folder is None:
            try:
                self._folder = leftovers.private_folder()
                for folder in self.folders():
                    files.make_folder(folder, files.PRIVATE_FOLDER)
                os.chmod(self._folder.path, _PASSABLE)
            except OSError as error:
                self.remove()
                raise ProviderError(f"cannot make a temporary directory: {error}") from None
        return self._folder.path

    def remove(self) -> None:
        if self._folder:
            self._end_jobs()
            for folder in self.outside_folders:
                shutil.rmtree(folder, ignore_errors=True)
            self._folder.remove()
            self._folder = self._temporary = None
        leftovers.clear()  # A killed run's worker may have ended while we waited for its lock.

    def _end_jobs(self) -> None:
        for path in Path(self.folders().jobs).glob("*"):
            with suppress(OSError), path.open("w") as lock:
                try:
                    fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:  # Without the lock, the id may be another's by now.
                    os.killpg(int(path.name), signal.SIGKILL)
                    fcntl.lockf(lock, fcntl.LOCK_EX)
