"""Writes a command's result to a file that the user names, without destroying an input."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain

from pkgbatch.errors import Origin, PlanError, Problem, StartError
from pkgbatch.features.history import run_files
from pkgbatch.filesystem import files, leftovers
from pkgbatch.text import quote

__all__ = ["OutputFile", "write_own_file"]

_MANAGER_FILES = re.compile(
    r"/etc/(apt|dpkg|dnf|rpm|yum|yum\.repos\.d)/|/etc/yum\.conf$|/usr/lib/sysimage/"
    r"|/var/lib/(apt|dpkg|dnf|rpm|yum)/|/var/cache/debconf/"
)


class OutputFile:
    """The path is checked at once, before any work, but the file changes only in `write`.

    It must not be one of the `inputs` or a record of the history, under any name. A new file gets
    mode 0600 if it is `private`, and otherwise 0644. Every failure raises `PlanError`.
    """

    def __init__(self, path: str, inputs: Iterable[str] = (), *, private: bool = False) -> None:
        self.path = path = "/dev/stdout" if path == "-" else path
        self._mode = files.PRIVATE if private else files.PUBLIC
        with self.writing():
            self.is_stream = files.is_stream(path)
            """A stream is a device, a pipe or redirected output, and so has no old contents."""
            self._require_other_than(chain(inputs, _history()))
            self._require_writable()

    def write(self, text: str) -> None:
        with self.writing():
            files.rewrite(self.path, text.encode(), self._mode)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turns a failure into a message that names the file."""
        try:
            yield
        except OSError as error:
            problem = Problem(Origin(self.path), f"cannot write it: {error.strerror}")
            raise PlanError([problem]) from None

    @property
    def is_standard_output(self) -> bool:
        return self.is_stream and _same_file(self.path, "/dev/stdout")

    def _require_other_than(self, inputs: Iterable[str]) -> None:
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            return  # A terminal may well be both read and written.
        if os.path.exists(self.path) and _MANAGER_FILES.match(os.path.realpath(self.path)):
            raise OSError(errno.EINVAL, "it belongs to the package manager")
        for other in inputs:
            if _same_file(self.path, other):
                raise OSError(errno.EINVAL, f"this run reads it, as {quote(other, 300)}")

    def _require_writable(self) -> None:
        if self.is_stream:  # Opening and closing a pipe would end its reader's input.
            return
        if os.path.exists(self.path) or self.path.endswith("/"):
            os.close(os.open(self.path, os.O_WRONLY))
        else:
            with leftovers.draft_for(os.path.realpath(self.path)) as draft:
                os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, files.PRIVATE))


def write_own_file(path: str, text: str) -> None:
    """Replaces a private file of pkgbatch's own, whole or not at all. Raises `OSError`."""
    files.make_folder(os.path.dirname(path), files.PUBLIC_FOLDER)
    files.write(path, text.encode(), files.PRIVATE)


def _history() -> Iterator[str]:
    with suppress(StartError):  # Whoever cannot read the history cannot overwrite it either.
        yield from (str(run_files.path_of(number)) for number in run_files.numbers())


def _same_file(one: str, other: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)  # A step may be about to create it.
