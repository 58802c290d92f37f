"""These functions find a path's parents and real place, and tell which folders are generic."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

_PROGRAM_FOLDERS = r"s?bin|lib\w*(/\w+-linux-\w+)?"
_GENERIC = re.compile(
    rf"""/(
        etc(/(default|sysconfig|opt))? | opt | srv | home | root | tmp | mnt | media | boot
        | run(/lock)? | var(/(lib|log|cache|spool|tmp|run|opt|local|backups))? | {_PROGRAM_FOLDERS}
        | usr(/local)?(/(
            {_PROGRAM_FOLDERS} | include | src | etc | games
            | share(/(doc|info|licenses|(man|locale)(/.*)?))?
        ))?
    )?""",
    re.VERBOSE,
)

Owners = Mapping[str, str]
"""Maps each path or word to the package that it comes from."""


def is_generic(folder: str) -> bool:
    """The Filesystem Hierarchy Standard gives this folder to all programs, so it names none."""
    return bool(_GENERIC.fullmatch(folder))


def is_program(path: str) -> bool:
    return bool(re.fullmatch(r"(/usr(/local)?)?/(s?bin|games)/[^/]+", path))


def parents(path: str) -> Iterator[str]:
    """Yields the nearest first, and leaves out the root."""
    while path := path.rpartition("/")[0]:
        yield path


def parents_of(paths: Owners) -> dict[str, str]:
    found: dict[str, str] = {}
    for path, package in paths.items():
        for parent in parents(path):
            if parent in found:
                break
            found[parent] = package
    return found


def spellings(path: str) -> list[str]:
    """Returns the path as a directory entry, and what that entry leads to if it is a link."""
    folder, name = os.path.split(os.path.normpath("/" + path.lstrip("/")))
    entry = os.path.join(os.path.realpath(folder), name)
    return list(dict.fromkeys([entry, os.path.realpath(entry)]))


def resolved(paths: Owners) -> dict[str, str]:
    """Follows the host's links among the parents, so that /lib/x and /usr/lib/x are one file."""
    folders: dict[str, str] = {}
    found = {}
    for path, package in paths.items():
        folder, name = os.path.split(os.path.normpath(path))
        if folder not in folders:
            folders[folder] = os.path.realpath(folder)
        found[os.path.join(folders[folder], name)] = package
    return found
