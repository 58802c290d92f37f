"""This module compares `[epoch:]version-release` texts, and checks them against constraints."""

import functools

MYPY = False
if MYPY:
    from typing import Any, Callable, Optional, Sequence, Tuple

    Constraint = Sequence[Sequence[str]]

_ALLOWED_SIGNS = {"=": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


def describe(constraint):
    # type: (Constraint) -> str
    """Writes a constraint, which is a list of operators and bounds, as a plan would."""
    forms = {"=": "{1}", "prefix": "{1}*"}
    return ",".join(forms.get(clause[0], "{0}{1}").format(*clause) for clause in constraint)


def _split(text):
    # type: (str) -> Tuple[Optional[int], str, Optional[str]]
    """Returns the epoch, the version and the release. A part that is left out is None."""
    epoch, colon, rest = text.partition(":")
    if not colon:
        rest = text
    version, dash, release = rest.rpartition("-")
    return (int(epoch) if colon else None, version if dash else rest, release if dash else None)


class VersionOrder(object):
    """Orders versions, given the manager's own function for comparing one part of them."""

    def __init__(self, compare_part):
        # type: (Callable[[str, str], int]) -> None
        self._compare_part = compare_part
        self.sort_key = functools.cmp_to_key(self.compare)  # type: Callable[[str], Any]

    def compare(self, one, other):
        # type: (str, str) -> int
        """Returns -1, 0 or 1. A missing epoch or release counts as zero."""
        (a, b, c), (x, y, z) = _split(one), _split(other)
        return self._order((a or 0, b, c or "0"), (x or 0, y, z or "0"))

    def admits(self, constraint, version):
        # type: (Constraint, str) -> bool
        """Says whether a version meets a constraint. A part that a bound lacks matches anything."""
        epoch, upstream, release = _split(version)
        parts = (epoch or 0, upstream, release or "0")
        return all(self._meets(parts, version, clause) for clause in constraint)

    def overlap(self, one, other):
        # type: (Constraint, Constraint) -> bool
        """Returns false only if no version can meet both constraints."""
        return not any(self._exclude(a, b) or self._exclude(b, a) for a in one for b in other)

    def _meets(self, parts, version, clause):
        # type: (Tuple[Any, ...], str, Sequence[str]) -> bool
        operator, bound = clause
        wanted = _split(bound)
        bare = bound.split(":", 1)[-1]
        if operator == "prefix":
            return wanted[0] in (None, parts[0]) and version.split(":", 1)[-1].startswith(bare)
        if bare == parts[1]:  # A Debian upstream version may itself contain a dash.
            wanted = (wanted[0], bare, None)
        return self._order(parts, wanted) in _ALLOWED_SIGNS[operator]

    def _exclude(self, low, high):
        # type: (Sequence[str], Sequence[str]) -> bool
        """Says whether the first clause is a lower bound that lies above the second's upper one."""
        if low[0] not in ("=", ">", ">=", "prefix") or high[0] not in ("=", "<", "<="):
            return False
        order = self._order(_split(low[1]), _split(high[1]))
        strict = low[0] == ">" or (high[0] == "<" and low[0] != "prefix")
        return order > 0 or (strict and low[1] == high[1])

    def _order(self, one, other):
        # type: (Tuple[Any, ...], Tuple[Any, ...]) -> int
        """Compares part by part, and skips a part that either side lacks."""
        for a, b in zip(one, other):
            if a is not None and b is not None:
                order = a - b if isinstance(a, int) else self._compare_part(a, b)
                if order:
                    return 1 if order > 0 else -1
        return 0
