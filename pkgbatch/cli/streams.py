"""Writes to the standard streams, so that a failure neither stops a run nor goes unnoticed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import TextIO, cast

from pkgbatch import StartError

_write_errors: list[str] = []


def prepare() -> None:
    """Opens any closed standard stream, since the next file opened would take its descriptor."""
    closed = sys.stdout is None
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    if closed:
        raise StartError("standard output is closed; to discard the output, send it to /dev/null")


def say(text: str, stream: TextIO | None = None) -> None:
    """Prints a line. A full disk or a closed pipe raises nothing, so the plan goes on."""
    stream = stream or sys.stdout
    try:
        stream.write(text + "\n")
        stream.flush()
    except OSError as error:
        # A reader such as `head` closes the pipe on purpose, so that is no failure.
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            _write_errors.append(error.strerror or str(error))
        with open(os.devnull, "w") as nowhere:  # Otherwise the flush at exit prints an error.
            os.dup2(nowhere.fileno(), stream.fileno())


def why_output_was_lost() -> str | None:
    return _write_errors.pop() if _write_errors else None


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Sends to standard error whatever a custom step, or a child of one, prints."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
