"""Finds the states of a batch that can run together, in few solver runs.

Plain bisection would blame the innocent: a state can fail alone, yet succeed beside a neighbour's
pin. So an accepted set grows in plan order, and the rejected are then tried against it again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain, combinations, islice
from typing import Generic, NamedTuple, TypeVar

from pkgbatch.providers.interface import Unsolvable

Member = TypeVar("Member", bound=Hashable)
Answer = TypeVar("Answer")

_MAX_JOINT_TRIALS = 64


class Rejection(NamedTuple):
    error: Unsolvable
    rival: int | None
    """The position of the accepted member that it conflicts with, if it is solvable alone."""


class Isolation(Generic[Member, Answer]):
    def __init__(self, members: Sequence[Member], solve: Callable[[list[Member]], Answer]) -> None:
        self._members = members
        self._solve = solve
        self._accepted: list[int] = []
        self._reasons: dict[int, Unsolvable] = {}
        self._failures: dict[tuple[int, ...], Unsolvable] = {}
        self._last: tuple[tuple[int, ...], Answer] | None = None

    def run(self) -> tuple[list[Member], Answer | None, dict[Member, Rejection]]:
        """The accepted, their solution (which was the last one asked for), and the rejected."""
        self._grow()
        while group := next(filter(self._accept, self._second_chances()), None):
            for position in group:
                del self._reasons[position]
        rejected = {
            self._members[position]: Rejection(reason, self._rival(position))
            for position, reason in self._reasons.items()
        }
        accepted = [self._members[position] for position in self._accepted]
        if not accepted:
            return [], None, rejected
        current = self._last and self._last[0] == tuple(self._accepted)
        return (
            accepted,
            self._last[1] if self._last and current else self._solve(accepted),
            rejected,
        )

    def _grow(self) -> None:
        spans = [range(len(self._members))] if self._members else []
        while spans:
            span = spans.pop()
            if not self._accept(span) and len(span) > 1:
                middle = len(span) // 2
                spans += [span[middle:], span[:middle]]

    def _second_chances(self) -> Iterator[Sequence[int]]:
        """Each alone; then together, for those that need one another, as files in step do."""
        rejected = sorted(self._reasons)
        yield from combinations(rejected, 1)
        if len(rejected) > 1:
            all_but_one = islice(combinations(rejected, len(rejected) - 1), _MAX_JOINT_TRIALS // 2)
            joint = chain([rejected], all_but_one, combinations(rejected, 2))
            yield from islice(joint, _MAX_JOINT_TRIALS)

    def _accept(self, group: Sequence[int]) -> bool:
        together = sorted([*self._accepted, *group])
        reason = self._why_not(together)
        if reason is None:
            self._accepted = together
        elif len(group) == 1:
            self._reasons[group[0]] = reason
        return reason is None

    def _rival(self, position: int) -> int | None:
        if not self._accepted:
            return None
        if self._why_not([position]) is not None:
            return None
        low, high = (
            0,
            len(self._accepted),
        )  # solvable with the first `low`, not with the first `high`
        while high - low > 1:
            middle = (low + high) // 2
            if self._why_not(sorted([*self._accepted[:middle], position])) is None:
                low = middle
            else:
                high = middle
        return self._accepted[low]

    def _why_not(self, positions: list[int]) -> Unsolvable | None:
        trial = tuple(positions)
        if trial not in self._failures:
            self._last = None
            try:
                self._last = trial, self._solve([self._members[p] for p in trial])
            except Unsolvable as error:
                self._failures[trial] = error
        return self._failures.get(trial)
