"""Limits the size of a plan, far above real use, so that a runaway file is refused quickly."""

from __future__ import annotations

from typing import NoReturn

from pkgbatch.errors import Origin, PlanError, Problem

MAX_BYTES = 64 * 2**20
MAX_VALUES = 2_500_000
MAX_DEPTH = 50
MAX_STATES = 200_000
MAX_ITEMS = 500_000
MAX_FILES = 10_000


def refuse(origin: Origin, message: str) -> NoReturn:
    raise PlanError([Problem(origin, message)])


class Budget:
    """A budget counts the bytes, values and files that a plan may still use."""

    def __init__(self) -> None:
        self.bytes = MAX_BYTES
        self.values = MAX_VALUES
        self.files = MAX_FILES

    @property
    def exhausted(self) -> bool:
        return min(self.bytes, self.values, self.files) < 0

    def spend_file(self, size: int, origin: Origin) -> None:
        self.bytes -= size
        self.files -= 1
        if self.bytes < 0:
            refuse(origin, f"the plan is over the limit of {MAX_BYTES >> 20} MiB")
        if self.files < 0:
            refuse(origin, f"the plan is over the limit of {MAX_FILES:,} files")

    def require_room(self, values: int, origin: Origin) -> None:
        """Refuses at once what a slow parser would only refuse near the end of the file."""
        if values > self.values:
            self.spend_values(values, origin)

    def spend_values(self, count: int, origin: Origin) -> None:
        self.values -= count
        if self.values < 0:
            refuse(origin, f"the plan is over the limit of {MAX_VALUES:,} values, aliases expanded")


def require_few_states(count: int, origin: Origin) -> None:
    if count > MAX_STATES:
        refuse(origin, f"the plan is over the limit of {MAX_STATES:,} states")


def refuse_depth(origin: Origin) -> NoReturn:
    refuse(origin, f"nesting is over the limit of {MAX_DEPTH} levels")
