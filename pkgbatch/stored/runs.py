"""The history: one file for each run that changed packages or failed. See docs/history.md."""

import fcntl
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, Optional

from pkgbatch.errors import PlanError, Problem, StartError
from pkgbatch.report import Report
from pkgbatch.stored import formats
from pkgbatch.stored.formats import Stored
from pkgbatch.workers.runtime.system import replace_file

VARIABLE = "PKGBATCH_HISTORY"
MAX_RUNS = 500
MAX_BYTES = 50 * 2**20


class Snapshot(Stored):
    """A package at one moment. Without a version it is absent."""

    versions: tuple[str, ...] = ()
    held: bool = False
    automatic: Optional[bool] = None
    """None if the mark was not read."""


class Move(Stored):
    before: Snapshot
    after: Snapshot
    """If the run was killed, what its transaction would have left."""
    purged: bool = False


class Run(Stored):
    format: Literal[1] = 1
    id: int
    program: str
    finished: bool
    packages: dict[str, Move]
    output: dict[int, str]
    """By transaction, the end of what the package scripts printed."""
    report: Report


def folder() -> Path:
    return Path(os.environ.get(VARIABLE) or "/var/lib/pkgbatch/history")


def history(on_warning: Optional[Callable[[str], object]] = None) -> list[Run]:
    """The recorded runs, oldest first. One that cannot be read is left out, with a warning.

    Raises `StartError` without root.
    """
    found = []
    for number in _numbers():
        try:
            found.append(find_run(number))
        except PlanError as error:
            if on_warning:
                on_warning(str(error))
    return found


def find_run(number: Optional[int] = None) -> Run:
    """By default the last. Raises `PlanError` if it is not there or cannot be read."""
    numbers = _numbers()
    if number is None and not numbers:
        raise PlanError([Problem(None, "the history is empty")])
    if number is not None and number not in numbers:
        raise PlanError([Problem(None, f"the history has no run {number}")])
    return formats.read(Run, str(_path(number or numbers[-1])), "record")


def save(text_for: Callable[[int], str], number: Optional[int]) -> int:
    """Under a new number, unless the run has one. Raises `OSError`."""
    if number is not None:
        replace_file(str(_path(number)), text_for(number).encode(), 0o600)
        return number
    folder().parent.mkdir(0o755, parents=True, exist_ok=True)
    folder().mkdir(0o700, exist_ok=True)
    directory = os.open(folder(), os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)  # two runs may fail at once
        earlier = _numbers()
        number = save(text_for, max(earlier, default=0) + 1)
        _prune(earlier)
        return number
    finally:
        os.close(directory)


def _prune(numbers: list[int]) -> None:
    size = 0
    for kept, number in enumerate(reversed(numbers), 1):
        with suppress(FileNotFoundError):
            size += _path(number).stat().st_size
            if kept >= MAX_RUNS or size > MAX_BYTES:
                _path(number).unlink()


def _numbers() -> list[int]:
    try:
        names = os.listdir(folder())
    except (FileNotFoundError, NotADirectoryError):
        return []
    except PermissionError:
        raise StartError(f"only root can read the history in {folder()}") from None
    return sorted(int(name[:-5]) for name in names if re.fullmatch(r"\d{6,}\.json", name))


def _path(number: int) -> Path:
    return folder() / f"{number:06}.json"
