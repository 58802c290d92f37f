"""Downloads for later batches, made while this one installs. Nothing here is trusted unchecked."""

from __future__ import absolute_import

import fcntl
import os
import time

from pkgbatch.workers.runtime import channel, system

MYPY = False
if MYPY:
    from typing import Callable

_STALL_SECONDS = 15


def start(directory, download):
    # type: (str, Callable[[], object]) -> int
    """Returns the downloader's pid, or 0 if one is still at work. It locks the directory."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        return system.in_background(download) if _try_lock(descriptor) else 0
    finally:
        os.close(descriptor)


def finish(directory):
    # type: (str) -> None
    """Wait for an earlier downloader, as long as it makes headway."""
    descriptor = os.open(directory, os.O_RDONLY)
    size, changed_at = -1, time.time()
    while not _try_lock(descriptor) and time.time() - changed_at < _STALL_SECONDS:
        channel.progress("download", "", 0)
        time.sleep(0.02)
        previous, size = size, _size(directory)
        if size != previous:
            changed_at = time.time()
    os.close(descriptor)


def _try_lock(descriptor):
    # type: (int) -> bool
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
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
    except OSError:  # a finished download was renamed under us
        return -1
