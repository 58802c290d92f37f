"""This module downloads for later batches, in the order of need. Its user must verify each file.

The downloader and a transaction share out the files by claims. A claim is an empty file, which the
downloader keeps locked while it is fetching. A transaction therefore waits only for those of its
own files that are under way, and the downloader starts on no others until it has them all.
"""

import fcntl
import os
import time
from collections import namedtuple
from contextlib import contextmanager

from pkgbatch.filesystem import files
from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.halving import try_in_halves
from pkgbatch.workers.replies import NoSolution
from pkgbatch.workers.runtime import channel, file_locks

MYPY = False
if MYPY:
    from typing import Callable, Dict, Iterable, Iterator, List, Mapping, Sequence

    from pkgbatch.protocol.records import Folders, Want

Download = namedtuple("Download", "package name size handle")
"""`name` is that of the file, and `handle` is whatever the manager needs to fetch it."""

_STALL_SECONDS = 15
_WANTS_AT_A_TIME = 20
# Each share takes a new connection, and a transaction may have to divide the bandwidth with one.
_BYTES_OF_A_SHARE = 4 * 2**20
_FILES_OF_A_SHARE = 64


def run(
    folders,  # type: Folders
    wants,  # type: Sequence[Want]
    needed_for,  # type: Callable[[Sequence[Want]], List[Download]]
    fetch,  # type: Callable[[List[Download]], object]
):
    # type: (...) -> None
    """Is the downloader, in a background process. It raises if an earlier one is still at work."""

    def attempt(some):
        # type: (Sequence[Want]) -> bool
        try:
            downloads = needed_for(some)
        except NoSolution:  # States of different batches may well exclude each other.
            return False
        for share in _shares(downloads):
            with _turn(folders):
                own = [d for d in share if not os.path.exists(_claim(folders, d.name))]
                for download in own:
                    file_locks.take(_claim(folders, download.name))
            if own:
                fetch(own)
            for download in own:
                file_locks.drop(_claim(folders, download.name))
        return True

    file_locks.take(os.path.join(folders.scratch, "downloader"))
    for first in range(0, len(wants), _WANTS_AT_A_TIME):
        try_in_halves(wants[first : first + _WANTS_AT_A_TIME], attempt)


def order_of_need(targets, edges):
    # type: (Iterable[Iterable[str]], Sequence[Mapping[str, Sequence[str]]]) -> Callable[[str], int]
    """Returns a sort key that puts each want's packages, and all that they bring, together."""
    places = {}  # type: Dict[str, int]
    for place, keys in enumerate(targets):
        places.update((key, place) for key in reach(keys, edges, set(places)))
    last = max(list(places.values()) + [0])
    return lambda key: places.get(key, last)


@contextmanager
def going_first(folders, sizes):
    # type: (Folders, Mapping[str, int]) -> Iterator[None]
    """Claims a transaction's files, and waits for those under way. The block fetches the rest."""
    with _turn(folders):
        taken = [name for name in sizes if os.path.exists(_claim(folders, name))]
        for name in set(sizes).difference(taken):
            open(_claim(folders, name), "w").close()
        _wait_for(folders, {name: sizes[name] for name in taken})
        yield


def is_whole(directory, name, size):
    # type: (str, str, int) -> bool
    try:
        return os.lstat(os.path.join(directory, name)).st_size == size
    except OSError:
        return False


def _shares(downloads):
    # type: (List[Download]) -> Iterator[List[Download]]
    share = []  # type: List[Download]
    for download in downloads:
        share.append(download)
        if sum(d.size for d in share) >= _BYTES_OF_A_SHARE or len(share) == _FILES_OF_A_SHARE:
            yield share
            share = []
    yield share


def _claim(folders, name):
    # type: (Folders, str) -> str
    return os.path.join(folders.scratch, "claims", name)


@contextmanager
def _turn(folders):
    # type: (Folders) -> Iterator[None]
    """Only the holder of this lock may claim. A child process does not inherit its kind of lock."""
    with open(os.path.join(folders.scratch, "turn"), "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        files.make_folder(_claim(folders, ""), files.PRIVATE_FOLDER)
        yield


def _wait_for(folders, sizes):
    # type: (Folders, Mapping[str, int]) -> None
    """Waits until the files have these sizes, unless the downloader gives up or stalls."""
    arrived, changed_at = -1, time.time()
    for name, size in sizes.items():
        while file_locks.holder(_claim(folders, name)) is not None:
            if is_whole(folders.downloads, name, size):
                break
            channel.progress("download", "", 0)
            time.sleep(0.02)
            previous, arrived = arrived, _size(folders.downloads)
            if arrived != previous:
                changed_at = time.time()
            elif time.time() - changed_at > _STALL_SECONDS:
                return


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
