"""The history is a folder with a numbered file for each run. This module keeps it within bounds."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pkgbatch.errors import StartError
from pkgbatch.filesystem import files

VARIABLE = "PKGBATCH_HISTORY"
MAX_RUNS = 500
MAX_BYTES = 50 * 2**20
MAX_KEPT_BYTES = 2 * 2**30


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
                shutil.rmtree(kept_by(number), ignore_errors=True)
                path_of(number).unlink()


def prune_kept(current: int) -> None:
    """Deletes the old versions that the oldest runs have kept, until the rest are within bounds."""
    size = 0
    for kept in kept_folders():
        with suppress(OSError):
            size += sum(path.stat().st_size for path in kept.iterdir())
            is_orphan = not kept.with_suffix(".json").exists()
            if kept != kept_by(current) and (size > MAX_KEPT_BYTES or is_orphan):
                shutil.rmtree(kept)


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


def kept_by(number: int) -> Path:
    """Returns the folder of the old versions that an undoable run has kept."""
    return path_of(number).with_suffix(".archives")


def kept_folders() -> list[Path]:
    """Returns those of all runs, newest first."""
    return sorted(folder().glob("[0-9]*.archives"), reverse=True)
