"""The files of a repository state: their names, and their text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pkgbatch.plan.states.repository import RpmSource
from pkgbatch.workers.protocol import OWN_MARK, Layout

HEADER = f"# {OWN_MARK}, which undoes any change to this file.\n"


class Paths(NamedTuple):
    key: Path
    pin: Path | None
    source: Path

    @classmethod
    def of(cls, name: str, family: str, folders: Layout) -> Paths:
        if family == "apt":
            return cls(
                Path(folders.keys, f"{name}.asc"),
                Path(folders.pins, f"{name}.pref"),
                Path(folders.sources, f"{name}.sources"),
            )
        key = Path(folders.keys, f"RPM-GPG-KEY-{name}")
        return cls(key, None, Path(folders.sources, f"{name}.repo"))


class Pin(NamedTuple):
    priority: int
    selectors: Sequence[str]
    """These are the values of its `Pin` fields."""

    @classmethod
    def read(cls, text: str) -> Pin | None:
        priority = re.search(r"^Pin-Priority: (-?\d+)", text, re.MULTILINE)
        selectors = tuple(re.findall(r"^Pin: (.*)", text, re.MULTILINE))
        return cls(int(priority[1]), selectors) if priority else None

    def render(self) -> str:
        stanzas = (f"Package: *\nPin: {s}\nPin-Priority: {self.priority}\n" for s in self.selectors)
        return HEADER + "\n".join(stanzas)


def render_repo(name: str, source: RpmSource, key: Path | None) -> str:
    settings = {
        "name": name,
        "baseurl": " ".join(url.replace(",", "%2C") for url in source.baseurl),
        "metalink": source.metalink,
        "mirrorlist": source.mirrorlist,
        "enabled": str(int(source.enabled)),
        "priority": source.priority,
        "gpgcheck": "1" if key else "0",
        "gpgkey": key and f"file://{key}",
    }
    lines = [f"{setting}={value}\n" for setting, value in settings.items() if value]
    return f"{HEADER}[{name}]\n{''.join(lines)}"
