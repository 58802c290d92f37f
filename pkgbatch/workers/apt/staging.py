"""A folder that stands in for apt's cache during a commit.

It starts as links to the real archives. Each link gives way to a decompressed copy once that is
whole, so dpkg never waits for one, and reads the same package either way.
"""

import os
import shutil
import signal
from contextlib import suppress
from typing import Any, Callable, Dict, List, NamedTuple, Sequence

import apt_pkg

from pkgbatch.workers.answers import Locked
from pkgbatch.workers.apt.database import admin_path
from pkgbatch.workers.runtime import locks, system

_WORTH_IT = 4 * 2**20
_SMALL = 2**16
_MAX_BYTES = 2 * 2**30
_RESERVE = 2**30


class Archive(NamedTuple):
    package: str
    name: str
    """The one that apt looks for in its cache."""
    original: str
    size: int
    sha256: str
    installed_size: int


def _folder() -> str:
    return os.path.join(apt_pkg.config.find_dir("Dir::Cache"), "pkgbatch-staging")


def _clear() -> None:
    shutil.rmtree(_folder(), ignore_errors=True)


def clear_leftovers() -> None:
    """Of a killed run. Under dpkg's lock, since the folder may be a living one's."""
    if os.path.lexists(_folder()):
        with suppress(Locked):
            locks.take(admin_path("lock-frontend"))
            try:
                locks.expect_free(admin_path("lock"))
                _clear()
            finally:
                locks.drop(admin_path("lock-frontend"))


class Staging:
    def __init__(self, archives: Sequence[Archive]) -> None:
        self._archives = archives
        self._helper = 0
        self.paths: Dict[str, str] = {_staged(a): a.package for a in archives}

    @staticmethod
    def may_pay(download_sizes: Sequence[int]) -> bool:
        return (
            sum(size for size in download_sizes if size > _SMALL) > _WORTH_IT
            and len(os.sched_getaffinity(0)) > 1
            and not shutil.which("debsig-verify")  # it checks the compressed bytes
        )

    def start(self, new_installer: Callable[[], Any]) -> Any:
        """Returns an installer that reads this folder, or None if there is any doubt."""
        with suppress(OSError, apt_pkg.Error):
            chosen = self._within_budget()
            installer = chosen and self._installer(new_installer)
            if installer:
                self._helper = system.in_background(self._helper_for(chosen))
                return installer
        _clear()
        return None

    def stop(self) -> None:
        if self._helper:
            for kill in (os.kill, os.killpg):  # it may not have made its group yet
                with suppress(ProcessLookupError):
                    kill(self._helper, signal.SIGKILL)
            os.waitpid(self._helper, 0)
            self._helper = 0
            _clear()

    def _within_budget(self) -> List[Archive]:
        """The installation itself may need this disk, for its downloads, files and backups."""
        cache = os.stat(os.path.dirname(_folder()))
        if cache.st_uid or cache.st_mode & 0o022 or _is_in_memory(cache.st_dev):
            return []
        needed = sum(archive.size + 2 * archive.installed_size for archive in self._archives)
        free = shutil.disk_usage(os.path.dirname(_folder())).free
        budget, chosen = min(_MAX_BYTES, (free - needed - _RESERVE) // 2), []
        for archive in sorted(self._archives, key=lambda archive: -archive.size):
            if archive.sha256 and archive.size > _SMALL and _limit(archive) <= budget:
                budget -= _limit(archive)
                chosen.append(archive)
        return [archive for archive in self._archives if archive in chosen]

    def _installer(self, new_installer: Callable[[], Any]) -> Any:
        """apt takes a file of the right name and size for a finished download."""
        _clear()
        os.mkdir(_folder(), 0o700)
        for archive in self._archives:
            with open(_staged(archive), "wb") as placeholder:
                placeholder.truncate(archive.size)
        usual = apt_pkg.config["Dir::Cache::archives"]
        apt_pkg.config["Dir::Cache::archives"] = _folder()
        try:
            installer = new_installer()
        finally:
            apt_pkg.config["Dir::Cache::archives"] = usual
        for archive in self._archives:
            os.unlink(_staged(archive))
            os.symlink(archive.original, _staged(archive))
        return installer

    def _helper_for(self, archives: Sequence[Archive]) -> Callable[[], None]:
        worker = os.getpid()

        def help_out() -> None:
            from pkgbatch.workers.apt.decompression import Job, work_through

            jobs = [
                Job(a.original, a.sha256, _staged(a), _limit(a), _file_lists(a)) for a in archives
            ]
            work_through(jobs, lambda: os.getppid() == worker)

        return help_out


def _staged(archive: Archive) -> str:
    return os.path.join(_folder(), archive.name)


def _limit(archive: Archive) -> int:
    """A tar has headers and padding beside the files."""
    return archive.installed_size * 5 // 4 + 2**20


def _file_lists(archive: Archive) -> List[str]:
    endings = ("", f":{apt_pkg.config['APT::Architecture']}")
    return [admin_path(f"info/{archive.package}{ending}.list") for ending in endings]


def _is_in_memory(device: int) -> bool:
    number = f"{os.major(device)}:{os.minor(device)}"
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        return any(line.split()[2] == number and " - tmpfs " in line for line in mounts)
