"""These records say what one package ships and runs, in terms that fit both .deb and .rpm."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from pkgbatch.footprints.scripts import Program, read_program
from pkgbatch.providers.process import system_environment

_NEVER_RUN = re.compile(r"/usr/(include|share/(doc|man|info|locale|licenses|fonts|icons))/")
_SOURCED = re.compile(r"(?!/etc/apparmor)(/etc/|.*\.sh$|.*/[^./]+$)")
"""A script may source these files, though they name no interpreter."""


class UnreadablePackage(Exception):
    """An archive or the package database cannot be read."""


class Trigger(NamedTuple):
    """A trigger is a script that runs when another package touches what its package watches."""

    package: str
    watched: Collection[str]
    """These are paths, and the names of packages or of dpkg's named triggers."""
    script: str


@dataclass(eq=False)
class Contents:
    package: str
    files: set[str] = field(default_factory=set)
    """These are its files and links, in the new version and in the installed one."""
    folders: set[str] = field(default_factory=set)
    accounts: set[str] = field(default_factory=set)
    """These are the users and groups that own its files."""
    scripts: list[str] = field(default_factory=list)
    """These are the scripts that this change runs."""
    programs: dict[str, Program] = field(default_factory=dict)
    """Maps each file that a script might run or read to what is in it."""
    activates: set[str] = field(default_factory=set)
    """These are the named triggers that it fires without a script."""
    triggers: list[Trigger] = field(default_factory=list)
    recommends: set[str] = field(default_factory=set)
    conflicts: set[str] = field(default_factory=set)
    """Both are names of packages or of what they provide."""
    doubt: str = ""
    """This says why the rest is not known."""

    def scan(self, path: str, stream: IO[bytes]) -> None:
        if _NEVER_RUN.match(path):
            return
        program = read_program(stream)
        if not (program.text.startswith("#!") or _SOURCED.match(path)):
            program = program._replace(text="")  # Data files would only take up memory.
        if program.text or program.paths:
            self.programs[path] = program


@contextmanager
def output_of(command: Sequence[str], stdin: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
    """Yields the command's output as a stream. Raises `UnreadablePackage` if the command fails."""
    with subprocess.Popen(
        command,
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=system_environment(),
    ) as process:
        assert process.stdout
        yield process.stdout
        process.stdout.read()  # The command would die if its pipe were closed.
    if process.returncode:
        raise UnreadablePackage(f"{command[0]} exited with {process.returncode}")
