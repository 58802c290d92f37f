"""This module sets up a folder that stands in for apt's cache during a commit.

It has the copies that are whole when dpkg starts, and links to the other archives.
"""

import os
from contextlib import suppress
from typing import Any, Callable, Sequence

import apt_pkg

from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.database.dpkg import admin_path
from pkgbatch.workers.apt.decompression import storage
from pkgbatch.workers.apt.decompression.archive import Archive
from pkgbatch.workers.replies import LockHeld
from pkgbatch.workers.runtime import file_locks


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


def is_past(archive: Archive, scratch: str) -> bool:
    """Tells whether the archive's commit has begun, so that a copy would come too late."""
    return os.path.exists(_mark(archive, scratch))


def stage(archives: Sequence[Archive], new_installer: Callable[[], Any], scratch: str) -> Any:
    """Returns an installer that reads the folder, or None if there is no copy or any doubt."""
    if not os.path.isdir(storage.ahead_folder()):
        return None
    with suppress(OSError, apt_pkg.Error):
        worthwhile = [archive for archive in archives if archive.is_worth_copying]
        for archive in worthwhile:
            open(_mark(archive, scratch), "w").close()
        copied = {a for a in worthwhile if os.path.exists(storage.ahead_copy(a))}
        if not copied:
            return None
        installer = storage.room(archives) and _installer(archives, new_installer)
        if installer:
            for archive in archives:
                # ext4 would at once write out a file that is renamed over another.
                os.unlink(storage.staged(archive))
                if archive in copied:
                    os.rename(storage.ahead_copy(archive), storage.staged(archive))
                else:
                    os.symlink(archive.original, storage.staged(archive))
            return installer
    storage.clear(storage.staging_folder())
    storage.clear(storage.ahead_folder())
    return None


def _mark(archive: Archive, scratch: str) -> str:
    return os.path.join(scratch, f"{archive.sha256}.past")


def _installer(archives: Sequence[Archive], new_installer: Callable[[], Any]) -> Any:
    """Makes the installer beside placeholders, since apt checks only a file's name and size."""
    storage.clear(storage.staging_folder())
    os.mkdir(storage.staging_folder(), 0o700)
    for archive in archives:
        with open(storage.staged(archive), "wb") as placeholder:
            placeholder.truncate(archive.size)
    with configuration.temporarily({"Dir::Cache::archives": storage.staging_folder()}):
        return new_installer()
