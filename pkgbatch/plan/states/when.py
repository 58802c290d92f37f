"""Defines `when`, and refuses the spellings of other tools, which would never match."""

from typing import Annotated, Optional

from pydantic import BeforeValidator

from pkgbatch.plan.variables import checked_name, checked_value
from pkgbatch.text import quote

_FORM = "must be a mapping, such as {distribution: [debian, ubuntu], release: 12}"


def checked_when(written: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(written, dict):
        raise ValueError(f"{_FORM}; it takes no expression")
    return {checked_name(name): _accepted(name, values) for name, values in written.items()}


def _accepted(name: str, written: object) -> tuple[str, ...]:
    listed = written if isinstance(written, (list, tuple)) else [written]
    if written is None or not listed:
        raise ValueError(f"{name} needs a value, or a list of values")
    try:
        values = tuple(map(checked_value, listed))
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None
    for value in values:
        if objection := _objection(name, value):
            raise ValueError(f"{name}: {quote(value)} {objection}")
    return values


def _objection(name: str, value: str) -> Optional[str]:
    if not set("*<>=!,|$").isdisjoint(value):
        return "is compared as it is, with no pattern, range or variable; list the values"
    if name == "family" and value.lower() not in ("apt", "rpm"):
        return "is neither apt nor rpm; for a name such as debian, write distribution"
    if name == "release" and value[:1].isalpha():
        return "is not a number; for a name such as bookworm, write codename"
    if name == "distribution" and value.lower() == "redhat":
        return "goes by rhel in /etc/os-release"
    return None


When = Annotated[dict[str, tuple[str, ...]], BeforeValidator(checked_when)]
