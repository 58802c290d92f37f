"""This module says where the decompressed copies are kept, and how much room they get."""

import os
import shutil
from contextlib import suppress
from typing import Sequence

import apt_pkg

from pkgbatch.workers.apt.decompression.archive import Archive

_WORTHWHILE_BYTES = 4 * 2**20
_MAX_BYTES = 2**30
_RESERVE = 2**30


def staging_folder() -> str:
    """Returns the folder of the transaction under way, which needs dpkg's lock."""
    return os.path.join(_cache(), "pkgbatch-staging")


def ahead_folder() -> str:
    """Returns where copies are made. dpkg never reads it, so it may go at any time."""
    return os.path.join(_cache(), "pkgbatch-ahead")


def staged(archive: Archive) -> str:
    """Returns the path that dpkg is given."""
    return os.path.join(staging_folder(), archive.name)


def ahead_copy(archive: Archive) -> str:
    return os.path.join(ahead_folder(), archive.sha256)


def bytes_ahead() -> int:
    with suppress(FileNotFoundError):  # A copy may be finished or taken meanwhile.
        return sum(entry.stat().st_size for entry in os.scandir(ahead_folder()))
    return _MAX_BYTES


def clear(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def is_worthwhile(archives: Sequence[Archive]) -> bool:
    return (
        sum(archive.size for archive in archives if archive.is_worth_copying) > _WORTHWHILE_BYTES
        and len(os.sched_getaffinity(0)) > 1
        and not shutil.which("debsig-verify")  # That program checks the compressed bytes.
    )


def room(archives: Sequence[Archive]) -> int:
    """Returns the bytes that each folder may use, leaving room for the packages and backups."""
    cache = os.stat(_cache())
    if cache.st_uid or cache.st_mode & 0o022 or _is_in_memory(cache.st_dev):
        return 0
    needed = sum(archive.size + 2 * archive.installed_size for archive in archives)
    spare = shutil.disk_usage(_cache()).free - needed - _RESERVE
    return max(0, min(_MAX_BYTES, spare // 4))


def _cache() -> str:
    return str(apt_pkg.config.find_dir("Dir::Cache"))


def _is_in_memory(device: int) -> bool:
    number = f"{os.major(device)}:{os.minor(device)}"
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        return any(line.split()[2] == number and " - tmpfs " in line for line in mounts)
