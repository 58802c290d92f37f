"""This module follows package scripts into the programs that they call."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from pkgbatch.footprints import scripts
from pkgbatch.footprints.paths import is_program
from pkgbatch.footprints.scripts import Program, Script
from pkgbatch.providers.process import SYSTEM_PATH

_DEPTH = 2
"""Further on, nearly every program of the host is reached through some word of a message."""
_MAX_PROGRAM_BYTES = 2**28
"""A larger file that a script names is a disk image, a swap file or the like."""
_OTHER_LANGUAGE = re.compile(r"#!(?!.*\b(ba|da)?sh\b)")
_NO_PROGRAMS = ("/dev/", "/proc/", "/sys/", "/run/", "/var/")


class Calls:
    """Collects what some scripts name themselves, and what the programs that they call mention."""

    def __init__(self, own: Iterable[tuple[str, str]], shipped: Mapping[str, Program]) -> None:
        """`own` has each script with its package. `shipped` are programs that come with them."""
        self.words: dict[str, str] = {}
        self.commands: dict[str, str] = {}
        self.paths: dict[str, str] = {}
        """A shell script that the packages ship and call counts as one of their own."""
        self.called_commands: dict[str, str] = {}
        self.called_paths: dict[str, str] = {}
        self._shipped = shipped
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in shipped:
            self._by_name[os.path.basename(path)].append(path)
        self._depths: dict[str, int] = {}
        for package, text in own:
            self._add_own(package, scripts.parse(text))

    def _add_own(self, package: str, script: Script) -> None:
        self.words.update(dict.fromkeys(script.words, package))
        self.commands.update(dict.fromkeys(script.commands, package))
        self.paths.update(dict.fromkeys(script.paths, package))
        self._follow(package, script, 1)

    def _follow(self, package: str, script: Script, depth: int) -> None:
        for path in sorted(self._files_of(script)):
            if self._depths.get(path, _DEPTH + 1) <= depth:
                continue
            self._depths[path] = depth
            if not (program := self._shipped.get(path) or _on_the_host(path)):
                continue
            self.called_paths.update(dict.fromkeys(program.paths, package))
            is_run = os.path.basename(path) in script.commands
            if depth == _DEPTH or not (is_run or program.text.startswith("#!")):
                continue
            called = scripts.parse(program.text)
            if path in self._shipped and not _OTHER_LANGUAGE.match(program.text):
                self._add_own(package, called)
            else:
                self.called_commands.update(dict.fromkeys(called.commands, package))
                self._follow(package, called, depth + 1)

    def _files_of(self, script: Script) -> Iterator[str]:
        """Yields the files that a script may run or read, whether or not they exist."""
        for path in script.paths:
            yield path
            # The start of the path may have been in a variable, or be a link such as /lib.
            same_name = self._by_name.get(os.path.basename(path), ())
            yield from (
                own for own in same_name if fnmatchcase(own, f"*{path.removeprefix('/usr')}")
            )
        for name in script.commands:
            yield from (own for own in self._by_name.get(name, ()) if is_program(own))
            yield from (f"{folder}/{name}" for folder, names in self._path.items() if name in names)

    @cached_property
    def _path(self) -> dict[str, set[str]]:
        folders = filter(os.path.isdir, map(os.path.realpath, SYSTEM_PATH.split(":")))
        return {folder: set(os.listdir(folder)) for folder in set(folders)}


def included_by(mentioned: Mapping[str, str]) -> dict[str, str]:
    """Returns the paths inside the host's configuration files that are among the mentioned."""
    settings = (p for p in mentioned if p.startswith("/etc/") and not p.startswith("/etc/passwd"))
    files = ((mentioned[path], _on_the_host(path)) for path in settings)
    return {path: package for package, file in files if file for path in file.paths}


def _on_the_host(path: str) -> Program | None:
    with suppress(OSError):
        if os.path.isfile(path) and not os.path.realpath(path).startswith(_NO_PROGRAMS):
            status = os.stat(path)
            return _read(path, status.st_ctime_ns) if status.st_size <= _MAX_PROGRAM_BYTES else None
    return None


@lru_cache(maxsize=2**11)
def _read(path: str, _changed: int) -> Program:
    with open(path, "rb") as stream:
        return scripts.read_program(stream)
