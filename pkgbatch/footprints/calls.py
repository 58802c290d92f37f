"""This module follows package scripts into the programs that they call."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from pkgbatch.footprints import scripts
from pkgbatch.footprints.scripts import Program, Script
from pkgbatch.providers.process import SYSTEM_PATH

_DEPTH = 2
"""Further on, nearly every program of the host is reached through some word of a message."""
_MAX_PROGRAM_BYTES = 2**28
"""A larger file that a script names is a disk image, a swap file or the like."""
_PATH = SYSTEM_PATH.split(":")
_NO_PROGRAMS = ("/dev/", "/proc/", "/sys/", "/run/", "/var/")


class Calls:
    """Collects what some scripts name themselves, and what the programs that they call mention."""

    def __init__(self, own: Iterable[tuple[str, str]], shipped: Mapping[str, Program]) -> None:
        """`own` has each script with its package. `shipped` are programs that come with them."""
        self.words: dict[str, str] = {}
        self.paths: dict[str, str] = {}
        """A shell script that the packages ship and call counts as one of their own."""
        self.called_words: dict[str, str] = {}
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
        self.paths.update(dict.fromkeys(script.paths, package))
        self._follow(package, script, 1)

    def _follow(self, package: str, script: Script, depth: int) -> None:
        for path, program in self._programs(script):
            if self._depths.get(path, _DEPTH + 1) <= depth:
                continue
            self._depths[path] = depth
            self.called_paths.update(dict.fromkeys(program.paths, package))
            called = scripts.parse(program.text)
            if depth == 1 and path in self._shipped and scripts.is_shell(program.text):
                self._add_own(package, called)
            elif depth < _DEPTH:
                self.called_words.update(dict.fromkeys(called.words, package))
                self._follow(package, called, depth + 1)

    def _programs(self, script: Script) -> Iterator[tuple[str, Program]]:
        for word in sorted(script.words):
            yield from ((path, self._shipped[path]) for path in self._by_name.get(word, ()))
        on_the_path = (f"{folder}/{word}" for word in sorted(script.words) for folder in _PATH)
        for path in (*sorted(script.paths), *on_the_path):
            if path not in self._shipped and (program := _on_the_host(path)):
                yield path, program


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
