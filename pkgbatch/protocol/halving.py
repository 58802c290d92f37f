"""This module finds the few bad members of a list, where only whole parts can be tried."""

MYPY = False
if MYPY:
    from typing import Callable, Sequence, TypeVar

    T = TypeVar("T")


def try_in_halves(members, attempt):
    # type: (Sequence[T], Callable[[Sequence[T]], bool]) -> None
    """Attempts all the members. Where that returns false, it tries each half, in their order."""
    if members and not attempt(members) and len(members) > 1:
        middle = len(members) // 2
        try_in_halves(members[:middle], attempt)
        try_in_halves(members[middle:], attempt)
