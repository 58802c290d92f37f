"""The files of a repository state, as text."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

from pkgbatch import os_release
from pkgbatch.plan.states import RepositoryState
from pkgbatch.plan.states.repository import AptSource
from pkgbatch.workers.protocol import Layout

MARK = "Written by pkgbatch"
"""In every file. One without it is somebody else's."""

_HEADER = f"# {MARK}, which undoes any change to this file.\n"


class Paths(NamedTuple):
    key: Path
    pin: Path | None
    source: Path
    """Last, so that it is written when the others are in place."""

    @classmethod
    def of(cls, name: str, family: str, folders: Layout) -> Paths:
        sources, pins, keys = map(Path, folders)
        if family == "apt":
            return cls(keys / f"{name}.asc", pins / f"{name}.pref", sources / f"{name}.sources")
        return cls(keys / f"RPM-GPG-KEY-{name}", None, sources / f"{name}.repo")


def render(
    state: RepositoryState, family: str, paths: Paths, key: str | None, pins: Sequence[str]
) -> dict[Path, str]:
    """`pins` select its packages on apt. Raises `ValueError`."""
    files = {paths.key: key} if key else {}
    apt, rpm = state.repository.apt, state.repository.rpm
    if family == "apt" and apt and paths.pin:
        if apt.priority:
            stanzas = (f"Package: *\nPin: {pin}\nPin-Priority: {apt.priority}\n" for pin in pins)
            files[paths.pin] = _HEADER + "\n".join(stanzas)
        trust = {"Signed-By": str(paths.key)} if key else {"Trusted": "yes"}
        fields = {**_apt_fields(apt), **trust}
        lines = [f"{name}: {value}\n" for name, value in fields.items() if value]
        lines += [f"X-Pin{f'-{n}' if n else ''}: {pin}\n" for n, pin in enumerate(pins)]
        files[paths.source] = _HEADER + "".join(lines)
    elif rpm:
        settings = {
            "name": state.id,
            "baseurl": " ".join(url.replace(",", "%2C") for url in rpm.baseurl),
            "metalink": rpm.metalink,
            "mirrorlist": rpm.mirrorlist,
            "enabled": str(int(rpm.enabled)),
            "priority": rpm.priority,
            "gpgcheck": "1" if key else "0",
            "gpgkey": key and f"file://{paths.key}",
        }
        lines = [f"{name}={value}\n" for name, value in settings.items() if value]
        files[paths.source] = f"{_HEADER}[{state.id}]\n{''.join(lines)}"
    return files


def pins_in(source: str) -> list[str]:
    """What the proof found when this source file was written."""
    return re.findall(r"^X-Pin(?:-\d+)?: (.*)", source, re.MULTILINE)


def _apt_fields(source: AptSource) -> Mapping[str, str]:
    return {
        "Types": "deb",
        "URIs": _expanded(source.uris),
        "Suites": _expanded(source.suites),
        "Components": _expanded(source.components),
        "Architectures": " ".join(source.architectures),
    }


def _expanded(words: Sequence[str]) -> str:
    text = " ".join(words)
    if "$" not in text:
        return text
    release = os_release.read()
    codename = release.get("UBUNTU_CODENAME") or release.get("VERSION_CODENAME")
    expanded = Template(text).safe_substitute({"codename": codename} if codename else {})
    if "$codename" in expanded and not codename:
        raise ValueError(f"{os_release.PATH} has no VERSION_CODENAME; write the suite's name")
    if unknown := re.search(r"\$(?!\(ARCH\))\S*", expanded):
        raise ValueError(f"{unknown[0]} is unknown; on apt there is only $codename")
    return expanded
