"""This module decompresses the archives of later batches while earlier batches and steps run."""

import fcntl
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate
from typing import Dict, Sequence

from pkgbatch.workers.apt.database.dpkg import is_unpacked_since
from pkgbatch.workers.apt.decompression import copying, storage
from pkgbatch.workers.apt.decompression.candidates import Archive


def decompress(later: Sequence[Archive], current: Sequence[Archive], downloads: str) -> None:
    """Copies the `later` archives that fit on the disk, from apt's cache or from `downloads`."""
    room = storage.is_worthwhile(later) and storage.room([*current, *later])
    if not room:
        return
    os.makedirs(storage.ahead_folder(), 0o700, exist_ok=True)
    copying.use_idle_time_only()
    started = time.time()
    for archive in (archive for archive in later if archive.is_worth_copying):
        _wait_for_current_batch()
        copy = storage.ahead_copy(archive)
        if os.path.exists(copy) or is_unpacked_since(archive.package, started):
            continue
        used = sum(entry.stat().st_size for entry in os.scandir(storage.ahead_folder()))
        if used + archive.size + archive.limit > room:
            continue
        if os.path.exists(archive.original):
            copying.make(archive, copy)
        else:
            _make_from_download(archive, os.path.join(downloads, archive.name), copy)


def decompress_now(wanted: Sequence[Archive], current: Sequence[Archive]) -> Dict[str, str]:
    """Copies those of the `wanted` archives that fit, on all cores, and maps packages to copies."""
    room = storage.room(current)
    if room:
        os.makedirs(storage.ahead_folder(), 0o700, exist_ok=True)
        room -= sum(entry.stat().st_size for entry in os.scandir(storage.ahead_folder()))
    largest_first = sorted((a for a in wanted if a.is_worth_copying), key=lambda a: -a.size)
    needed = accumulate(archive.limit for archive in largest_first)
    copies = {a: storage.ahead_copy(a) for a, total in zip(largest_first, needed) if total <= room}
    missing = {archive: copy for archive, copy in copies.items() if not os.path.exists(copy)}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(copying.make, missing, missing.values()))
    return {archive.package: copy for archive, copy in copies.items() if os.path.exists(copy)}


def _wait_for_current_batch() -> None:
    with suppress(FileNotFoundError):
        descriptor = os.open(storage.staging_folder(), os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        os.close(descriptor)


def _make_from_download(archive: Archive, download: str, copy: str) -> None:
    """Works on a private copy, since the download user could change its file after the check."""
    private = f"{copy}.{os.getpid()}.original"
    with suppress(OSError), open(private, "wb") as ours:
        with open(os.open(download, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as theirs:
            os.sendfile(ours.fileno(), theirs.fileno(), 0, archive.size)
        copying.make(archive._replace(original=private), copy)
    os.unlink(private)
