"""This module sets why a package is installed, in a file that dnf5's bindings cannot write."""

import os
import re
from typing import List

from pkgbatch.filesystem import files
from pkgbatch.workers.rpm.nevra import Rpm
from pkgbatch.workers.runtime import system

_ENTRY = re.compile(r'^("([^"\n]+)" *= *\{ *reason *= *")[^"\n]*', re.MULTILINE)
_TABLE = re.compile(r"^\[(.*)\]", re.MULTILINE)


def amend(folder: str, packages: List[Rpm], wanted: bool) -> List[Rpm]:
    """Sets the reason in each package's entry. Returns those that dnf5 must mark itself."""
    path = os.path.join(folder, "packages.toml")
    reason = "User" if wanted else "Dependency"
    if not os.path.exists(path):
        return packages
    with open(path, encoding="utf-8") as stream:
        text = stream.read()
    names = {f"{package.name}.{package.arch}" for package in packages}
    amended = _ENTRY.sub(lambda entry: entry[1] + reason if entry[2] in names else entry[0], text)
    listed = {name for _, name in _ENTRY.findall(text)}
    if _TABLE.findall(text) == ["packages"]:  # A new line then belongs to that table.
        for name in names - listed:
            amended = _with_entry(amended, name, reason)
        listed = names
    files.rewrite(path, amended.encode(), files.PUBLIC)
    # A dependency that a group lists counts as the group's, until dnf5 takes it off that list.
    groups = "" if wanted else system.contents_of(os.path.join(folder, "groups.toml")).decode()
    return [p for p in packages if f"{p.name}.{p.arch}" not in listed or f'"{p.name}"' in groups]


def drop(folder: str, packages: List[Rpm]) -> None:
    """Deletes the packages' entries, which leaves them to the groups that list them."""
    path = os.path.join(folder, "packages.toml")
    starts = tuple(f'"{package.name}.{package.arch}"'.encode() for package in packages)
    lines = system.contents_of(path).splitlines(keepends=True)
    files.rewrite(
        path, b"".join(line for line in lines if not line.startswith(starts)), files.PUBLIC
    )


def _with_entry(text: str, name: str, reason: str) -> str:
    """Puts the entry in its sorted place, so that the file is the one that dnf5 would write."""
    later = (entry.start() - 1 for entry in _ENTRY.finditer(text) if entry[2] > name)
    place = next(later, len(text.rstrip("\n")))
    return f'{text[:place]}\n"{name}" = {{reason = "{reason}"}}{text[place:]}'
