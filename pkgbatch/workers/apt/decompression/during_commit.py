"""This module is the process that decompresses just ahead of a running dpkg."""

import fcntl
import os
import threading
import time
from contextlib import suppress
from typing import Dict, Optional, Sequence, Set

from pkgbatch.workers.apt.database.dpkg import is_unpacked_since
from pkgbatch.workers.apt.decompression import candidates, copying, storage
from pkgbatch.workers.apt.decompression.candidates import Archive

_MAX_THREADS = 4
_POLL_SECONDS = 0.05


class Decompressor:
    """Makes copies in idle time, offers each through its link, and deletes the used ones."""

    def __init__(self, archives: Sequence[Archive], room: int, worker: int) -> None:
        """The archives are in the order in which dpkg will unpack them."""
        self._to_unpack = list(archives)
        self._room = room
        self._worker = worker
        self._untried = {archive for archive in archives if archive.is_worth_copying}
        self._copying: Set[Archive] = set()
        self._copied: Dict[Archive, int] = {}
        """This maps each copied archive to the size of its copy."""
        self._turn = threading.Lock()
        self._started = time.time()
        self._priority = os.open(storage.staging_folder(), os.O_RDONLY)
        """Copies for later batches wait while this descriptor is locked."""

    def run(self) -> None:
        fcntl.flock(self._priority, fcntl.LOCK_EX)
        copying.use_idle_time_only()
        count = min(len(os.sched_getaffinity(0)) - 1, _MAX_THREADS)
        threads = [threading.Thread(target=self._work) for _ in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _work(self) -> None:
        for archive in iter(self._wait_for_next, None):
            made = copying.make(archive, storage.staged_copy(archive))
            with self._turn:
                self._copying.remove(archive)
                if made:
                    self._offer(archive)

    def _wait_for_next(self) -> Optional[Archive]:
        """Returns the next archive to copy, or None when all is done or the worker has gone."""
        while (self._untried or self._copied) and os.getppid() == self._worker:
            with self._turn:
                self._follow_dpkg()
                self._take_over_ready_copies()
                archive = candidates.next_to_copy(
                    self._to_unpack, {*self._copied, *self._copying}, self._can_start
                )
                if archive:
                    self._untried.remove(archive)
                    self._copying.add(archive)
                    return archive
                if not self._untried:
                    fcntl.flock(self._priority, fcntl.LOCK_UN)
            time.sleep(_POLL_SECONDS)
        return None

    def _fits(self, archive: Archive) -> bool:
        used = sum(self._copied.values()) + sum(other.limit for other in self._copying)
        return used + archive.limit <= self._room

    def _can_start(self, archive: Archive) -> bool:
        return archive in self._untried and os.path.exists(archive.original) and self._fits(archive)

    def _take_over_ready_copies(self) -> None:
        for archive in self._to_unpack:
            ready = storage.ahead_copy(archive)
            if archive in self._untried and os.path.exists(ready) and self._fits(archive):
                with suppress(FileNotFoundError):
                    os.rename(ready, storage.staged_copy(archive))
                    self._untried.remove(archive)
                    self._offer(archive)

    def _offer(self, archive: Archive) -> None:
        self._copied[archive] = os.path.getsize(storage.staged_copy(archive))
        storage.link(archive, storage.staged_copy(archive))

    def _follow_dpkg(self) -> None:
        """Deletes the copies that dpkg has unpacked, most often before they reach the disk."""
        self._to_unpack = [
            a for a in self._to_unpack if not is_unpacked_since(a.package, self._started)
        ]
        self._untried.intersection_update(self._to_unpack)
        for archive in self._copied.keys() - set(self._to_unpack):
            storage.link(archive, archive.original)
            os.unlink(storage.staged_copy(archive))
            del self._copied[archive]
