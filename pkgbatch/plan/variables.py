"""Holds a plan's variables beside the host's built-in ones, and judges a state's `when` by them."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from pkgbatch import os_release
from pkgbatch.protocol.names import DEBIAN_ARCHITECTURES
from pkgbatch.text import listing, quote, suggestion

BUILT_IN = ("family", "distribution", "release", "codename", "arch", "kernel")
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
MAX_LENGTH = 2048


def checked_name(name: object) -> str:
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise ValueError(f"{quote(str(name))} is not a variable's name: letters, digits and _")
    return name


def checked_value(value: object) -> str:
    """Returns the value as text. It is never quoted in an error, since it may be a token."""
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        raise ValueError("must be quoted, since as a number it may have lost a zero")
    if not isinstance(value, str) or not value.isprintable():
        raise ValueError("must be one line of text")
    if len(value) > MAX_LENGTH:
        raise ValueError(f"is over the limit of {MAX_LENGTH:,} characters")
    return str(value)


class Variables:
    """A given value wins over a built-in one. None stands for a name that still needs a value."""

    def __init__(self, given: Mapping[str, str | None] | None = None) -> None:
        self.given = dict(given or {})

    def __contains__(self, name: str) -> bool:
        return name in self.given or name in BUILT_IN

    def value(self, name: str) -> str | None:
        if name in self.given or name not in BUILT_IN:
            return self.given.get(name)
        return (self._architecture if name == "arch" else self._facts[name]) or None

    def why_no_value(self, name: str) -> str:
        if name in self.given:
            return f"the variable {name} has no value; pass --set {name}=VALUE"
        if name in BUILT_IN:
            return f"this host has no {name}; pass --set {name}=VALUE, or give the state a when"
        hint = suggestion(name, [*self.given, *BUILT_IN]) or "; define it in vars, or with --set"
        return f"unknown variable {quote(name)}{hint}"

    def unusable(self, when: Mapping[str, Sequence[str]]) -> Iterator[str]:
        """Yields the names that cannot be compared. A host's lack of a codename is an answer."""
        return (name for name in when if name not in BUILT_IN and self.value(name) is None)

    def mismatch(self, when: Mapping[str, Sequence[str]]) -> str | None:
        """Says why a state with this `when` is not for this host, if it is not."""
        for name, accepted in when.items():
            if self._spellings(name).isdisjoint(value.lower() for value in accepted):
                actual = self.value(name) or "empty"
                return f"when: {name} is {actual}, not {listing(accepted, separator=' or ')}"
        return None

    def _spellings(self, name: str) -> set[str]:
        """One `when` serves both families, which have two names for a machine."""
        value = self.value(name) or ""
        others = []
        if name == "arch":
            others = [
                word for pair in DEBIAN_ARCHITECTURES.items() if value in pair for word in pair
            ]
        elif name == "release" and name not in self.given:
            others = [self._release.get("VERSION_ID", "")]
        return {word.lower() for word in (value, *others)}

    @cached_property
    def _release(self) -> Mapping[str, str]:
        return os_release.read()

    @cached_property
    def _facts(self) -> Mapping[str, str]:
        return {
            "family": os_release.family(self._release),
            "distribution": self._release.get("ID", ""),
            "release": os_release.major_version(self._release),
            "codename": os_release.codename(self._release),
            "kernel": os.uname().release,
        }

    @cached_property
    def _architecture(self) -> str:
        machine = os.uname().machine
        if self.value("family") != "apt":
            return machine
        # A 32-bit system may run on a 64-bit kernel, so dpkg is asked if it is there.
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["/usr/bin/dpkg", "--print-architecture"]
            return subprocess.check_output(command, text=True, env={}).strip()
        return DEBIAN_ARCHITECTURES.get(machine, machine)
