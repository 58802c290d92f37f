"""This module decompresses archives during downloads, earlier transactions and steps."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate
from typing import Dict, List, Sequence

from pkgbatch.protocol.records import Folders
from pkgbatch.workers.apt.decompression import copying, staging, storage
from pkgbatch.workers.apt.decompression.archive import Archive
from pkgbatch.workers.replies import LockHeld
from pkgbatch.workers.runtime import file_locks, prefetch, system

_MAX_PROCESSES = 4
_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 600


def start(archives: Sequence[Archive], folders: Folders) -> None:
    """Starts background jobs that copy the archives as they arrive, the earliest first."""
    room = storage.room(archives)
    if room:
        os.makedirs(storage.ahead_folder(), 0o700, exist_ok=True)
        wanted = [archive for archive in archives if archive.is_worth_copying]
        for _ in range(min(len(os.sched_getaffinity(0)) - 1, _MAX_PROCESSES)):
            system.in_background(lambda: _copy_on_arrival(wanted, room, folders), folders)


def decompress_now(wanted: Sequence[Archive], current: Sequence[Archive]) -> Dict[str, str]:
    """Copies those of the `wanted` archives that fit, on all cores, and maps packages to copies."""
    room = storage.room(current)
    if room:
        os.makedirs(storage.ahead_folder(), 0o700, exist_ok=True)
        room -= storage.bytes_ahead()
    copies = {a: storage.ahead_copy(a) for a in wanted if a.is_worth_copying}
    missing = sorted((a for a in copies if not os.path.exists(copies[a])), key=lambda a: -a.size)
    needed = accumulate(archive.limit for archive in missing)
    fitting = [archive for archive, total in zip(missing, needed) if total <= room]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(copying.make, fitting, map(copies.__getitem__, fitting)))
    return {archive.package: copy for archive, copy in copies.items() if os.path.exists(copy)}


def _copy_on_arrival(pending: List[Archive], room: int, folders: Folders) -> None:
    def is_ready(archive: Archive) -> bool:
        is_downloaded = prefetch.is_whole(folders.downloads, archive.name, archive.size)
        fits = archive.size + archive.limit <= left
        return fits and (is_downloaded or os.path.exists(archive.original))

    copying.use_idle_time_only()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while pending and time.monotonic() < deadline:
        left = room - storage.bytes_ahead()
        archive = next(filter(is_ready, pending), None)
        if archive:
            pending.remove(archive)
            with suppress(LockHeld):  # Another job is making this copy.
                _copy(archive, folders)
            deadline = time.monotonic() + _PATIENCE_SECONDS
        else:
            time.sleep(_POLL_SECONDS)
            pending = [a for a in pending if not staging.is_past(a, folders.scratch)]


def _copy(archive: Archive, folders: Folders) -> None:
    copy = storage.ahead_copy(archive)
    lock = os.path.join(folders.scratch, f"{archive.sha256}.lock")
    file_locks.take(lock)
    if not (os.path.exists(copy) or staging.is_past(archive, folders.scratch)):
        # A transaction may move the file into apt's cache at any time.
        if not _copy_download(archive, folders.downloads, copy):
            copying.make(archive, copy)
        if staging.is_past(archive, folders.scratch):
            with suppress(FileNotFoundError):
                os.unlink(copy)
    file_locks.drop(lock)


def _copy_download(archive: Archive, downloads: str, copy: str) -> bool:
    """Works on a private copy, since the download user could change its file after the check."""
    private = f"{copy}.{os.getpid()}.original"
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        download = os.open(os.path.join(downloads, archive.name), flags)
        with open(download, "rb") as theirs, open(private, "wb") as ours:
            os.sendfile(ours.fileno(), theirs.fileno(), 0, archive.size)
        return copying.make(archive._replace(original=private), copy)
    except OSError:
        return False
    finally:
        with suppress(FileNotFoundError):
            os.unlink(private)
