"""Constraints, on top of a manager's own comparison of version parts."""

from __future__ import absolute_import

import functools

MYPY = False
if MYPY:
    from typing import Any, Callable, Optional, Sequence, Tuple

    Constraint = Sequence[Sequence[str]]

_ALLOWED_SIGNS = {"=": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


def format_version(epoch, version, release):
    # type: (object, str, str) -> str
    prefix = "" if str(epoch) in ("0", "None", "(none)", "") else "{}:".format(epoch)
    return "{}{}-{}".format(prefix, version, release)


def describe(constraint):
    # type: (Constraint) -> str
    forms = {"=": "{1}", "prefix": "{1}*"}
    return ",".join(forms.get(clause[0], "{0}{1}").format(*clause) for clause in constraint)


def _split(text):
    # type: (str) -> Tuple[Optional[int], str, Optional[str]]
    epoch, colon, rest = text.partition(":")
    if not colon:
        rest = text
    version, dash, release = rest.rpartition("-")
    return (int(epoch) if colon else None, version if dash else rest, release if dash else None)


class VersionOrder(object):
    def __init__(self, compare_part):
        # type: (Callable[[str, str], int]) -> None
        self._compare_part = compare_part
        self.sort_key = functools.cmp_to_key(self.compare)  # type: Callable[[str], Any]

    def compare(self, one, other):
        # type: (str, str) -> int
        """The order of two real versions."""
        (a, b, c), (x, y, z) = _split(one), _split(other)
        return self._order((a or 0, b, c or "0"), (x or 0, y, z or "0"))

    def admits(self, constraint, version):
        # type: (Constraint, str) -> bool
        """Whether a real version meets the constraint. What that leaves out matches anything."""
        epoch, upstream, release = _split(version)
        return all(
            self._meets((epoch or 0, upstream, release or "0"), version, c) for c in constraint
        )

    def overlap(self, one, other):
        # type: (Constraint, Constraint) -> bool
        """False only if no version can meet both."""
        return not any(self._exclude(a, b) or self._exclude(b, a) for a in one for b in other)

    def _meets(self, parts, version, clause):
        # type: (Tuple[Any, ...], str, Sequence[str]) -> bool
        operator, bound = clause
        wanted = _split(bound)
        bare = bound.split(":", 1)[-1]
        if operator == "prefix":
            return wanted[0] in (None, parts[0]) and version.split(":", 1)[-1].startswith(bare)
        if bare == parts[1]:  # a Debian upstream version may itself contain a dash
            wanted = (wanted[0], bare, None)
        return self._order(parts, wanted) in _ALLOWED_SIGNS[operator]

    def _exclude(self, low, high):
        # type: (Sequence[str], Sequence[str]) -> bool
        if low[0] not in ("=", ">", ">=", "prefix") or high[0] not in ("=", "<", "<="):
            return False
        order = self._order(_split(low[1]), _split(high[1]))
        strict = low[0] == ">" or (high[0] == "<" and low[0] != "prefix")
        return order > 0 or (strict and low[1] == high[1])

    def _order(self, one, other):
        # type: (Tuple[Any, ...], Tuple[Any, ...]) -> int
        for a, b in zip(one, other):
            if a is not None and b is not None:
                order = a - b if isinstance(a, int) else self._compare_part(a, b)
                if order:
                    return 1 if order > 0 else -1
        return 0
