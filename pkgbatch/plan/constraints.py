"""Parses version constraints such as `>=1.2,<2`. Only a package manager may order versions."""

from __future__ import annotations

import re

from pkgbatch.text import quote

Clause = tuple[str, str]
"""A clause is an operator (`=`, `!=`, `<`, `<=`, `>`, `>=`, or `prefix` for *) and a version."""

Constraint = tuple[Clause, ...]

MAX_CLAUSES = 20

_OPPOSITES = {"=": ("!=", "<", ">"), "<": (">", ">="), ">": ("<=",)}
_CLAUSE = re.compile(
    r"(?P<operator>==?|!=|[<>]=?)?\s*"
    r"(?P<version>(?:[0-9]{1,9}:)?[A-Za-z0-9][A-Za-z0-9.+~^_-]*)?(?P<wildcard>\*)?"
)


def parse(text: str | None) -> Constraint:
    if text is None or text.strip() == "*":
        return ()
    require_within_limit(text)
    return tuple(_clause(part, text) for part in text.split(","))


def require_within_limit(text: str | None) -> None:
    if text and text.count(",") >= MAX_CLAUSES:
        raise ValueError(f"{quote(text)} is over the limit of {MAX_CLAUSES} comparisons")


def _clause(part: str, text: str) -> Clause:
    found = _CLAUSE.fullmatch(part.strip())
    if not found or not re.search("[0-9]", found["version"] or ""):
        hint = "; for the newest, write `ensure: latest`" if part.strip("= ") == "latest" else ""
        raise ValueError(f"{quote(text)} is not a version like 1.2-3, 1.2* or >=1.2,<2{hint}")
    operator = (found["operator"] or "=").replace("==", "=")
    if found["wildcard"] and operator != "=":
        raise ValueError(f"{quote(text)} has both a wildcard and {operator}")
    return ("prefix" if found["wildcard"] else operator, found["version"])


def can_exclude_newest(constraint: Constraint) -> bool:
    return any(operator not in (">", ">=") for operator, _ in constraint)


def plainly_disjoint(one: Constraint, other: Constraint) -> bool:
    """Returns whether the text alone shows that no version meets both constraints."""
    return any(_exclude(a, b) or _exclude(b, a) for a in one for b in other)


def _exclude(one: Clause, other: Clause) -> bool:
    if one[1] == other[1]:
        return other[0] in _OPPOSITES.get(one[0], ())
    if {one[0], other[0]} - {"=", "prefix"}:
        return False
    epoch, _, version = one[1].rpartition(":")
    other_epoch, _, other_version = other[1].rpartition(":")
    if epoch and other_epoch and int(epoch) != int(other_epoch):
        return True
    return not (
        _covers(one[0], version, other_version) or _covers(other[0], other_version, version)
    )


def _covers(operator: str, version: str, other: str) -> bool:
    """Returns whether the clause accepts `other`. Without a release, it accepts any release."""
    return other == version or other.startswith(version if operator == "prefix" else f"{version}-")
