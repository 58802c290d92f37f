"""Obeys `APT::Keep-Downloaded-Packages`, which apt-get reads and its library does not."""

import os
from contextlib import suppress
from typing import Iterable

import apt_pkg

from pkgbatch.filesystem import files


def note(names: Iterable[str], scratch: str) -> None:
    """In the run's folder, since another worker may install what this one downloads."""
    if not apt_pkg.config.find_b("APT::Keep-Downloaded-Packages", True):
        files.make_folder(_folder(scratch), files.PRIVATE_FOLDER)
        for name in names:
            open(os.path.join(_folder(scratch), name), "w").close()


def discard(archives: Iterable[str], scratch: str) -> None:
    """After a transaction without a fault. As with apt-get, what the cache already had stays."""
    cache = apt_pkg.config.find_dir("Dir::Cache::archives")
    for name in map(os.path.basename, archives):
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(_folder(scratch), name))
            os.unlink(os.path.join(cache, name))


def _folder(scratch: str) -> str:
    return os.path.join(scratch, "downloaded")
