"""Lets the operator follow a running command, and stop it safely with a signal."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from pkgbatch.cli.streams import say
from pkgbatch.providers import Scrubber
from pkgbatch.text import one_line, scrub

if TYPE_CHECKING:
    from pkgbatch.cli.display.plain import PlainDisplay
    from pkgbatch.cli.display.wording import Detail

_STOPPING = b"\nstopping: a running transaction will finish first, and nothing new starts\n"


def display_for(stream: TextIO, detail: Detail | None = None) -> PlainDisplay:
    """Returns the display that suits the stream. Without `detail`, it shows no results."""
    if stream.isatty() and os.environ.get("TERM") != "dumb":
        from pkgbatch.cli.display.live import LiveDisplay

        return LiveDisplay(stream, detail)
    from pkgbatch.cli.display.plain import PlainDisplay

    return PlainDisplay(detail)


@contextmanager
def debug_log() -> Iterator[None]:
    """Shows each record of the logger `pkgbatch` as one line on standard error."""
    import logging  # A run without --debug need not pay for this import.

    stderr = sys.stderr

    class StandardErrorHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            line = f"debug: {record.relativeCreated / 1000:.3f} {scrub(self.format(record))}"
            # The live display replaces `sys.stderr` with a stream that prints above its
            # progress bar. That is right for a terminal, but it would bypass `2>file`.
            say(one_line(line), sys.stderr if stderr.isatty() else stderr)

    handler = StandardErrorHandler()
    logger = logging.getLogger("pkgbatch")
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


class SilentObserver:
    """It serves a subcommand that talks to a provider by itself, and prints only its findings."""

    stopping = False
    scrubber = Scrubber()

    def progress(self, phase: str, package: str, fraction: float) -> None:
        """Ignores progress."""


class Interruption:
    """Notes that a signal came. It is no `threading.Event`, on which a handler can deadlock."""

    def __init__(self) -> None:
        self._received = False
        self._signals = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it stays ignored.
            self._signals.append(signal.SIGHUP)
        for number in self._signals:
            signal.signal(number, self._receive)

    def is_set(self) -> bool:
        return self._received

    def restore_signals(self) -> None:
        """Lets signals end the process again, as they must while it waits for a pipe's reader."""
        for number in self._signals:
            signal.signal(number, signal.SIG_DFL)

    def _receive(self, *_details: object) -> None:
        self._received = True
        with suppress(OSError):
            os.write(2, _STOPPING)  # `sys.stderr` may be in the middle of a write.
