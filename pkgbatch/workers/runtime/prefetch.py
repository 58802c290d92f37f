"""This module downloads for later batches while one installs. Its user must verify each file."""

import fcntl
import os
import time

from pkgbatch.protocol.halving import try_in_halves
from pkgbatch.workers.replies import NoSolution
from pkgbatch.workers.runtime import channel, system

MYPY = False
if MYPY:
    from typing import Callable, Mapping, Sequence

    from pkgbatch.protocol.records import Want

    Download = Callable[[Sequence[Want]], object]

_STALL_SECONDS = 15
_WANTS_AT_A_TIME = 20


def start(directory, wants, download, afterwards=lambda: None):
    # type: (str, Sequence[Want], Download, Callable[[], None]) -> int
    """Starts a downloader and returns its pid. It returns 0 if an earlier one is still at work.

    The downloader locks the directory while it lives, and shares the lock once all files are there.
    """

    def attempt(some):
        # type: (Sequence[Want]) -> bool
        try:
            download(some)
        except NoSolution:  # States of different batches may well exclude each other.
            return False
        return True

    def in_order_of_need():
        # type: () -> None
        for first in range(0, len(wants), _WANTS_AT_A_TIME):
            try_in_halves(wants[first : first + _WANTS_AT_A_TIME], attempt)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        afterwards()

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        is_free = _try_lock(descriptor, fcntl.LOCK_EX)
        return system.in_background(in_order_of_need) if is_free else 0
    finally:
        os.close(descriptor)


def wait_for(directory, sizes):
    # type: (str, Mapping[str, int]) -> None
    """Waits until the files have these sizes, unless the downloader has finished or stalls."""
    descriptor = os.open(directory, os.O_RDONLY)
    size, changed_at = -1, time.time()
    while not _try_lock(descriptor, fcntl.LOCK_SH) and time.time() - changed_at < _STALL_SECONDS:
        if all(is_whole(directory, name, sizes[name]) for name in sizes):
            break
        channel.progress("download", "", 0)
        time.sleep(0.02)
        previous, size = size, _size(directory)
        if size != previous:
            changed_at = time.time()
    os.close(descriptor)


def is_whole(directory, name, size):
    # type: (str, str, int) -> bool
    try:
        return os.lstat(os.path.join(directory, name)).st_size == size
    except OSError:
        return False


def _try_lock(descriptor, kind):
    # type: (int, int) -> bool
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except EnvironmentError:
        return False
    return True


def _size(directory):
    # type: (str) -> int
    try:
        return sum(
            os.lstat(os.path.join(folder, name)).st_size
            for folder, _, names in os.walk(directory)
            for name in names
        )
    except OSError:  # A finished download was renamed meanwhile.
        return -1
