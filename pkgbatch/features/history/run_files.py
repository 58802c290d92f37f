"""The history is a folder with a numbered file for each run. This module keeps it within bounds."""

from __future__ import annotations

import fcntl
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pkgbatch.errors import StartError
from pkgbatch.filesystem import files

VARIABLE = "PKGBATCH_HISTORY"
MAX_RUNS = 500
MAX_BYTES = 50 * 2**20


def folder() -> Path:
    return Path(os.environ.get(VARIABLE) or "/var/lib/pkgbatch/history")


def save(text_for: Callable[[int], str], number: int | None) -> int:
    """Writes a record, under a new number unless the run has one. Raises `OSError`."""
    if number is not None:
        files.write(str(path_of(number)), text_for(number).encode(), files.PRIVATE)
        return number
    files.make_folder(str(folder()), files.PRIVATE_FOLDER)
    directory = os.open(folder(), os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)  # Two runs may fail at once.
        earlier = numbers()
        number = save(text_for, max(earlier, default=0) + 1)
        _gap().unlink(missing_ok=True)
        _prune(earlier)
        return number
    finally:
        os.close(directory)


def note_gap() -> None:
    """Says that a run after the last record has no record. An empty file fits on a full disk."""
    with suppress(OSError, StartError):
        if numbers():
            _gap().touch(0o600)


def ends_in_a_gap() -> bool:
    return _gap().exists()


def _gap() -> Path:
    return folder() / "unrecorded"


def _prune(earlier: list[int]) -> None:
    size = 0
    for kept, number in enumerate(reversed(earlier), 1):
        with suppress(FileNotFoundError):
            size += path_of(number).stat().st_size
            if kept >= MAX_RUNS or size > MAX_BYTES:
                path_of(number).unlink()


def numbers() -> list[int]:
    try:
        names = os.listdir(folder())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except PermissionError:
        raise StartError(f"only root can read the history in {folder()}") from None
    return sorted(int(name[:-5]) for name in names if re.fullmatch(r"\d{6,}\.json", name))


def path_of(number: int) -> Path:
    return folder() / f"{number:06}.json"
