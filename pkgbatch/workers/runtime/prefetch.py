"""This module downloads for later batches, in the order of need. Its user must verify each file.

The downloader and a transaction share out the files by claims. The downloader locks a file's claim
while it fetches that, and a transaction writes to it. A transaction waits only for those of its
own files that are arriving, and the downloader starts on no others until it has them all.
"""

import fcntl
import glob
import os
import signal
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

# A transaction waits this long for the first byte of its files, and this long for any other.
_START_SECONDS = 1
_STALL_SECONDS = 5
_WANTS_AT_A_TIME = 20
# Each share takes a new connection, and a transaction may have to divide the bandwidth with one.
_BYTES_OF_A_SHARE = 4 * 2**20
_FILES_OF_A_SHARE = 64


class SettingsFiles(object):
    """Tells whether any file that the patterns match has changed since this object was made."""

    def __init__(self, patterns):
        # type: (Sequence[str]) -> None
        self._patterns = patterns
        self._at_first = self._stamp()

    def have_changed(self):
        # type: () -> bool
        return self._stamp() != self._at_first

    def _stamp(self):
        # type: () -> object
        paths = (path for pattern in self._patterns for path in glob.glob(pattern))
        return {path: os.stat(path).st_ctime for path in filter(os.path.isfile, paths)}


def run(
    folders,  # type: Folders
    settings,  # type: SettingsFiles
    wants,  # type: Sequence[Want]
    needed_for,  # type: Callable[[Sequence[Want]], List[Download]]
    fetch,  # type: Callable[[List[Download]], object]
):
    # type: (...) -> None
    """Is the downloader, in a process group of its own. It raises if another is still at work.

    It exits once the manager's settings change, since they may now name a proxy.
    """

    def is_due(download):
        # type: (Download) -> bool
        is_taken = _size(_claim(folders, download.name)) > 0
        return not (is_taken or is_whole(folders.downloads, download.name, download.size))

    def attempt(some):
        # type: (Sequence[Want]) -> bool
        try:
            downloads = needed_for(some)
        except NoSolution:  # States of different batches may well exclude each other.
            return False
        for share in _shares(downloads):
            with _turn(folders):
                if settings.have_changed():
                    raise SystemExit
                own = list(filter(is_due, share))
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
        for name in sizes:
            with open(_claim(folders, name), "w") as claim:
                claim.write("taken")
        _wait_for(folders, sizes)
        yield


def is_whole(directory, name, size):
    # type: (str, str, int) -> bool
    return _size(os.path.join(directory, name)) == size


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
    """Ends a downloader that has claimed these files and is not bringing them."""
    arrived, changed_at = {}, time.time()  # type: Dict[str, int], float
    while True:
        downloaders = {name: file_locks.holder(_claim(folders, name)) for name in sizes}
        now = {n: _size(os.path.join(folders.downloads, n)) for n in sizes if downloaders[n]}
        sizes = {name: sizes[name] for name in now if now[name] != sizes[name]}
        if not sizes:
            return None
        if now != arrived:
            arrived, changed_at = now, time.time()
        has_begun = any(now[name] > 0 for name in sizes)
        if time.time() - changed_at > (_STALL_SECONDS if has_begun else _START_SECONDS):
            return _end(max(filter(None, downloaders.values())))
        channel.progress("download", "", 0)
        time.sleep(0.02)


def _end(downloader):
    # type: (int) -> None
    try:
        os.killpg(downloader, signal.SIGKILL)
    except OSError:  # It has just ended by itself.
        pass


def _size(path):
    # type: (str) -> int
    try:
        return os.lstat(path).st_size
    except OSError:
        return -1
