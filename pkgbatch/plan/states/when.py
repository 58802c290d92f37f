"""Defines `when`, and refuses the spellings of other tools, which would never match."""

from typing import Annotated, Optional

from pydantic import BeforeValidator

from pkgbatch.plan.variables import checked_name, checked_value
from pkgbatch.text import nearest, quote

_FORM = "must be a mapping, such as {distribution: [debian, ubuntu], release: 12}"
_WELL_KNOWN = {
    "distribution": "debian ubuntu fedora rhel centos rocky almalinux amzn linuxmint raspbian",
    "codename": "bullseye bookworm trixie forky focal jammy noble",
    "arch": "amd64 x86_64 arm64 aarch64 i386 i686 ppc64 ppc64el ppc64le riscv64 s390x",
}
_NICKNAMES = {"redhat": "rhel", "alma": "almalinux", "rockylinux": "rocky", "x64": "amd64"}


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
    meant = name in _WELL_KNOWN and _meant(value.lower(), _WELL_KNOWN[name].split())
    return f"is what no host calls itself; write {meant}" if meant else None


def _meant(value: str, known: list[str]) -> str:
    """A value that is far from all of these may be that of a system that we have not heard of."""
    return "" if value in known else _NICKNAMES.get(value) or nearest(value, known, cutoff=0.8)


When = Annotated[dict[str, tuple[str, ...]], BeforeValidator(checked_when)]
