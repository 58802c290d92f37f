"""This module finds the run that an `undo` without a number takes back. It never guesses."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pkgbatch.errors import PlanError, Problem
from pkgbatch.features.history import run_files
from pkgbatch.features.history.runs import Run, find_run
from pkgbatch.text import listing

_SUGGESTIONS = 3


def last_run() -> Run:
    """Raises `PlanError`, with the likely numbers, unless it is clear what the operator means."""
    last = find_run()
    if run_files.ends_in_a_gap():
        doubt = "the last run that changed or failed anything has no record"
    elif undone := _left_half_undone(last):
        doubt = f"the last run, {last.id}, is an unfinished undo of run {undone}"
        choices = f"`undo {undone}` finishes it, and `undo {last.id}` takes it back"
        raise PlanError([Problem(None, f"{doubt}; {choices}")])
    elif not last.packages:
        doubt = f"the last run, {last.id}, moved no package"
    else:
        return last
    likely = [
        f"`undo {run.id}` ({listing(run.packages, _SUGGESTIONS)})"
        for run in islice(_runs_with_moves(), _SUGGESTIONS)
    ]
    advice = f"name a run, such as {' or '.join(likely)}" if likely else "no recorded run moved any"
    raise PlanError([Problem(None, f"{doubt}; {advice}")])


def _left_half_undone(run: Run) -> int | None:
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


def _runs_with_moves() -> Iterator[Run]:
    """Yields the runs that moved a package, newest first."""
    for number in reversed(run_files.numbers()):
        with suppress(PlanError):
            if (run := find_run(number)).packages:
                yield run
