"""This module says how a repository's files differ from its state, without showing a secret."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from pkgbatch.features.repositories.disk import Disk
from pkgbatch.text import quote, scrub

_SETTING = re.compile(r"^([A-Za-z][\w-]*)[ \t]*[:=][ \t]*(.*)", re.MULTILINE)
_WITH_SETTINGS = (".sources", ".repo", ".pref")
_HARMLESS = re.compile(
    r"uris|suites|components|architectures|types|trusted|signed-by|pin(-priority)?|enabled|name"
    r"|baseurl|metalink|mirrorlist|priority|(repo_)?gpgcheck|gpgkey|sslverify|exclude|includepkgs",
    re.IGNORECASE,
)
"""Only these settings are shown with their values. Somebody may have put a password in another."""


def between(present: Disk, wanted: Disk) -> Iterator[str]:
    """Yields a phrase for each difference in a file that is there and will stay."""
    for path, text in wanted.differences(present).items():
        if text is not None and (old := present.read(path)) is not None:
            yield from _of_file(path, old, text)


def _of_file(path: Path, old: str, new: str) -> list[str]:
    if old == new:
        return [f"the mode of {path.name}, which others can read"]
    if path.suffix not in _WITH_SETTINGS:
        return [f"the contents of {path.name}"]
    before, after = _settings(old), _settings(new)
    names = [name for name in {**after, **before} if before.get(name) != after.get(name)]
    phrases = [f"{n} in {path.name}{_values(n, before.get(n), after.get(n))}" for n in names]
    return phrases or [f"the comments or the layout of {path.name}"]


def _settings(text: str) -> dict[str, str]:
    """A name that stands in several stanzas gets all its values."""
    values: dict[str, list[str]] = {}
    for name, value in _SETTING.findall(text):
        values.setdefault(name, []).append(value.strip())
    return {name: "; ".join(dict.fromkeys(own)) for name, own in values.items()}


def _values(name: str, old: str | None, new: str | None) -> str:
    if not _HARMLESS.fullmatch(name):
        return ""
    was, now = ("nothing" if value is None else quote(scrub(value), 200) for value in (old, new))
    return f" from {was} to {now}"
