"""apt's term.log. apt fills it only from a terminal, and package scripts get none."""

import os
import shutil
import time
from contextlib import suppress
from typing import IO, Optional

import apt_pkg


class TerminalLog:
    """One entry, for the process that reads the scripts' output. A failure to write is ignored."""

    def __init__(self) -> None:
        self._path = apt_pkg.config.find_file("Dir::Log::Terminal")
        self._stream: Optional[IO[bytes]] = None

    def begin(self) -> None:
        with suppress(OSError, LookupError):
            new = not os.path.exists(self._path)
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o640)
            self._stream = open(descriptor, "wb", buffering=0)  # noqa: SIM115
            if new:
                shutil.chown(self._path, group="adm")
        self.write(time.strftime("\nLog started: %F  %T\n").encode())

    def write(self, masked: bytes) -> None:
        if self._stream:
            with suppress(OSError):
                self._stream.write(masked)

    def end(self) -> None:
        self.write(time.strftime("Log ended: %F  %T\n").encode())
