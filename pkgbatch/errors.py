"""pkgbatch raises these errors. A state that fails is a result, not an exception."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from pkgbatch.text import one_line

if TYPE_CHECKING:
    from pkgbatch import Inventory, Report

Reason = Literal[
    "not_found",
    "excluded",
    "unsolvable",
    "conflict",
    "would_remove",
    "held",
    "untrusted",
    "download",
    "repository",
    "script",
    "locked",
    "interrupted",
    "unsupported",
    "drift",
    "not_undoable",
    "error",
]
"""A reason says why a state failed. docs/command-line.md explains each."""


class Origin(NamedTuple):
    """An origin says where a value was written. Line 0 stands for the whole file."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Problem(NamedTuple):
    """A problem is one reason to refuse a plan. A plan built in code has no origins."""

    origin: Origin | None
    message: str

    def __str__(self) -> str:
        place = f"{self.origin}: " if self.origin and self.origin.file else ""
        return one_line(place + self.message)


class PkgbatchError(Exception):
    """Every error that pkgbatch raises is one of these."""


class PlanError(PkgbatchError):
    """The plan is invalid. No state has run."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class StartError(PkgbatchError):
    """There is no package manager, no bindings or no privilege. No state has run."""


class LockError(PkgbatchError):
    """The plan cannot be locked, because it cannot be solved. `report` has the failed states."""

    def __init__(self, report: Report) -> None:
        self.report = report
        super().__init__(report)

    def __str__(self) -> str:
        failures = (f"{one_line(r.id)}: {r.comment}" for r in self.report.states if not r.ok)
        return "\n".join([*failures, *self.report.errors])


class QueryError(PkgbatchError):
    """A query's answer is incomplete. `inventory` has as much of it as could be read."""

    def __init__(self, message: str, inventory: Inventory) -> None:
        self.inventory = inventory
        super().__init__(message, inventory)

    def __str__(self) -> str:
        return str(self.args[0])
