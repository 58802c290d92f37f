"""Standard streams that cannot take a run down, nor lose its result in silence."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import TextIO, cast

from pkgbatch import StartError

_lost: list[str] = []


def expect_open() -> None:
    """Python gives a closed stream as None, and the next file opened would take its descriptor."""
    closed = sys.stdout is None
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    if closed:
        raise StartError("standard output is closed; to discard the output, send it to /dev/null")


def say(text: str, stream: TextIO | None = None) -> None:
    """A full disk, or a reader that has gone away, is no reason to abandon a plan half way."""
    stream = stream or sys.stdout
    try:
        stream.write(text + "\n")
        stream.flush()
    except OSError as error:
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):  # `| head` meant to
            _lost.append(error.strerror or str(error))
        with open(os.devnull, "w") as nowhere:  # or the flush at exit fails again, aloud
            os.dup2(nowhere.fileno(), stream.fileno())


def why_output_was_lost() -> str | None:
    return _lost.pop() if _lost else None


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send to standard error whatever a custom step, or a child of one, prints."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
