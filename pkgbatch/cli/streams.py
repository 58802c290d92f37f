"""Standard streams that cannot take a run down."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO


def say(text: str, stream: TextIO | None = None) -> None:
    """A reader that has gone away is no reason to abandon a plan half way."""
    stream = stream or sys.stdout
    try:
        encoding = stream.encoding or "utf-8"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()
    except OSError:
        with open(os.devnull, "w") as nowhere:  # or the flush at exit fails again, aloud
            os.dup2(nowhere.fileno(), stream.fileno())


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
