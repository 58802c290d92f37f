"""This module keeps a run's private folders, and ends the download that may write to them."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import tempfile
from contextlib import suppress

from pkgbatch.filesystem import files, leftovers
from pkgbatch.protocol.records import Folders
from pkgbatch.providers.interface import ProviderError

_PASSABLE = 0o711
"""The manager's download user must reach the folders that are lent to it."""


class Scratch:
    def __init__(self) -> None:
        self._folder: leftovers.Temporary | None = None
        self._temporary: str | None = None
        self.downloader = 0
        """This is the process id of the background download, if there is one."""
        self.downloader_folders: list[str] = []
        """The background download may also fill these folders."""
        self.has_copies = False
        """This is true once the run may have put decompressed archives in those folders."""

    def folders(self) -> Folders:
        root = self._root()
        return Folders(os.path.join(root, "scratch"), os.path.join(root, "downloads"))

    def new_folder(self) -> str:
        """Makes a folder that others may pass through, but only to a name that they are told."""
        folder = tempfile.mkdtemp(dir=self._root())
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
        if self.downloader:
            self._end_downloader()
            self.has_copies = True
        if self.has_copies:
            for folder in self.downloader_folders:
                shutil.rmtree(folder, ignore_errors=True)
        if self._folder:
            self._folder.remove()
            self._folder = self._temporary = None
        leftovers.clear()  # A killed run's worker may have ended while we waited for its lock.

    def _end_downloader(self) -> None:
        # It locks its directory while it lives; without the lock its pid may be another's by now.
        with suppress(OSError):
            descriptor = os.open(self.folders().downloads, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.killpg(self.downloader, signal.SIGKILL)
            finally:
                os.close(descriptor)
        self.downloader = 0
