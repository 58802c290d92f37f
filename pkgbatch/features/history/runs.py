"""A `Run` is the record of a run that changed packages or failed. See docs/history.md."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated, Literal, Optional

from pkgbatch.errors import PlanError, Problem
from pkgbatch.features import stored
from pkgbatch.features.history.run_files import ends_in_a_gap, numbers, path_of
from pkgbatch.features.stored import Checksum, Stored
from pkgbatch.plan.states.base import matching
from pkgbatch.report import Report
from pkgbatch.text import listing

Line = Annotated[str, matching(r"[^\r\n]+", "one line")]
FileName = Annotated[str, matching(r"[^/\r\n]+", "the name of a module")]
_SUGGESTIONS = 3


class Snapshot(Stored):
    """A snapshot shows a package at one moment. Without a version, the package is absent."""

    versions: tuple[str, ...] = ()
    held: bool = False
    automatic: Optional[bool] = None
    """This is None if the mark was not read."""
    version_locks: Optional[tuple[Line, ...]] = None
    """On rpm these are the locks on its name, as the manager keeps them, or None if unread."""


class Move(Stored):
    before: Snapshot
    after: Snapshot
    """If the run was killed, this is what its transaction would have left."""
    purged: bool = False

    @property
    def changes_versions(self) -> bool:
        return self.before.versions != self.after.versions


class ModuleSnapshot(Stored):
    stream: Optional[Line] = None
    profiles: tuple[Line, ...] = ()
    disabled: bool = False


class ModuleMove(Stored):
    before: ModuleSnapshot
    after: ModuleSnapshot


class LockedFile(Stored):
    name: str
    version: str
    repository: str
    checksum: Checksum


class Run(Stored):
    format: Literal[1] = 1
    id: int
    program: str
    finished: bool
    undoes: Optional[int] = None
    """For an undo, this is the run that it takes back."""
    packages: dict[str, Move]
    modules: dict[FileName, ModuleMove] = {}  # noqa: RUF012
    groups: dict[Line, bool] = {}  # noqa: RUF012
    """The manager came to list (true) or ceased to list (false) these groups as installed."""
    locked: tuple[LockedFile, ...] = ()
    """The run installed these builds from a lock."""
    archives: Optional[str] = None
    """The run took its packages from this folder."""
    repacked: tuple[str, ...] = ()
    """The kept versions of these packages were made from their installed files."""
    output: dict[int, str]
    """Maps each transaction to the end of what its package scripts printed."""
    report: Report

    @property
    def subjects(self) -> list[str]:
        """Names all that an undo of this run would take back."""
        modules = (f"module {name}" for name in self.modules)
        return [*self.packages, *modules, *(f"@{group}" for group in self.groups)]

    @property
    def is_from_an_earlier_release(self) -> bool:
        """Such a record says neither whether it is an undo, nor how a transaction left marks."""
        return "undoes" not in self.model_fields_set


def history(on_warning: Optional[Callable[[str], object]] = None) -> list[Run]:
    """Returns the recorded runs, oldest first. An unreadable one is left out, with a warning.

    Raises `StartError` without root.
    """
    return list(iter_history(on_warning))


def iter_history(on_warning: Optional[Callable[[str], object]] = None) -> Iterator[Run]:
    """Yields what `history` returns, with only one run in memory at a time."""
    for number in numbers():
        try:
            yield _read(number)
        except PlanError as error:
            if on_warning:
                on_warning(str(error))


def find_run(number: Optional[int] = None) -> Run:
    """Returns a run, by default the last. Raises `PlanError` if it is missing or unreadable."""
    known = numbers()
    if number is None and not known:
        raise PlanError([Problem(None, "the history is empty")])
    if number is not None and number not in known:
        raise PlanError([Problem(None, f"the history has no run {number}")])
    return _read(number or known[-1])


def _read(number: int) -> Run:
    return stored.read(Run, str(path_of(number)), "record")


def last_run() -> Run:
    """Returns the run for an `undo` without a number. In doubt, it raises `PlanError`."""
    last = find_run()
    if ends_in_a_gap():
        doubt = "the last run that changed or failed anything has no record"
    elif undone := _left_half_undone(last):
        doubt = f"the last run, {last.id}, is an unfinished undo of run {undone}"
        choices = f"`undo {undone}` finishes it, and `undo {last.id}` takes it back"
        raise PlanError([Problem(None, f"{doubt}; {choices}")])
    elif not last.subjects:
        doubt = f"the last run, {last.id}, moved no package"
    else:
        return last
    likely = [
        f"`undo {run.id}` ({listing(run.subjects, _SUGGESTIONS)})"
        for run in islice(_runs_with_moves(), _SUGGESTIONS)
    ]
    advice = f"name a run, such as {' or '.join(likely)}" if likely else "no recorded run moved any"
    raise PlanError([Problem(None, f"{doubt}; {advice}")])


def _left_half_undone(run: Run) -> Optional[int]:
    """Returns the run that an undo was taking back, if the undo was killed or failed half-way."""
    if run.finished and run.report.ok:
        return None
    if not run.is_from_an_earlier_release:
        return run.undoes
    # The record of an earlier release does not say, but its moves are another run's in reverse.
    return next((other.id for other in _runs_with_moves() if _reverses(run, other)), None)


def _reverses(run: Run, other: Run) -> bool:
    moves = {(k, m.before.versions, m.after.versions) for k, m in run.packages.items()}
    back = {(k, m.after.versions, m.before.versions) for k, m in other.packages.items()}
    return other.id < run.id and bool(moves) and moves <= back


def locked_files() -> Iterator[LockedFile]:
    """Yields each build that any run has installed from a lock, newest first."""
    return (file for run in _runs_with_moves() for file in run.locked)


def _runs_with_moves() -> Iterator[Run]:
    """Yields the runs that moved a package, newest first."""
    for number in reversed(numbers()):
        with suppress(PlanError):
            if (run := find_run(number)).subjects:
                yield run
