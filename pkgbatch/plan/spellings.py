"""Reads an item as people type it: `jq=1.6-2`, `./acme.deb` or `@development`.

A plan keeps each item as it was typed, and its meaning is read only when it runs. So a spelling
that makes no sense fails its own state, and not the whole plan.
"""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

Kind = Literal["name", "file", "group", "url"]

# An operator inside brackets is part of a capability's name, as in font(:lang=en).
_VERSIONED = re.compile(
    r"(?P<name>[^\s<>=!(/]+(?:\([^()]*\)[^\s<>=!(]*)*)\s*"
    r"(?:(?P<plain>[<>=!].*)|\((?P<bracketed>[<>=!][^()]*)\))"
)
_OPERATORS = frozenset("<>=!")
PACKAGE_FILES = (".deb", ".rpm")


class Spelling(NamedTuple):
    kind: Kind
    target: str
    version: str | None = None


def read(text: str) -> Spelling:
    if text.startswith("@") and len(text) > 1:
        return Spelling("group", text[1:])
    if "/" in text and text.endswith(PACKAGE_FILES) and "://" not in text:
        return Spelling("file", text)
    if not _OPERATORS.isdisjoint(text) and (found := _VERSIONED.fullmatch(text)):
        version = found["plain"] or found["bracketed"]
        return Spelling("name", found["name"], version.replace("<<", "<").replace(">>", ">"))
    return Spelling("name", text)
