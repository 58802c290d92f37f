"""This module runs a step's or a gate's command in its own process group, with bounded output."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from pkgbatch.engine.context import Context
from pkgbatch.errors import Reason
from pkgbatch.plan.states import State
from pkgbatch.protocol.scrubber import Scrubber, Tail
from pkgbatch.text import scrub

OUTPUT_LIMIT = 8000
SLOW_SECONDS = 3
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.02
_PIPE_CAPACITY = 2**20


class Ended(NamedTuple):
    code: int | None
    """This is None if the command did not reach its own end."""
    summary: str
    output: str
    reason: Reason = "error"
    """This is the result's reason, if the ending is a failure."""


def run_command(
    state: State,
    key: str,
    command: str | Sequence[str],
    context: Context,
    on_line: Callable[[str], object] | None = None,
    if_slow: str = "",
) -> Ended:
    """Runs the command of the state's `key`. `if_slow` is a notice to give after a few seconds."""
    cwd, env = state.command_context(key)
    inherited = {name: value for name, value in os.environ.items() if name not in context.withheld}
    timeout = state.timeout
    try:
        process = subprocess.Popen(
            ["/bin/sh", "-c", "--", command] if isinstance(command, str) else command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=cwd,
            env={**inherited, **{name: value.reveal() for name, value in env.items()}},
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        return Ended(None, context.redact(f"could not start: {error}"), "")

    assert process.stdout
    with process.stdout as pipe:
        output = _Output(pipe, context.scrubber)
        started = time.monotonic()
        deadline = started + (timeout or float("inf"))
        try:
            while process.poll() is None and time.monotonic() < deadline and not context.stopping:
                output.read_or_wait(process)
                if on_line and (line := output.news()):
                    on_line(scrub(line))
                if if_slow and time.monotonic() > started + SLOW_SECONDS:
                    context.notify(if_slow)
                    if_slow = ""
        finally:
            if cut_short := process.poll() is None:
                _end_group(process, output)
        # This does not read to the end, since the command's daemon may keep the pipe open.
        output.read(0)
    code = process.returncode
    if cut_short and context.stopping:
        return Ended(None, "was interrupted", output.text(), "interrupted")
    if cut_short:
        return Ended(None, f"timed out after {timeout:g} s", output.text())
    summary = f"exited with {code}" if code >= 0 else f"was killed by signal {-code}"
    return Ended(code, summary, output.text())


def _end_group(process: subprocess.Popen[bytes], output: _Output) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            output.read_or_wait(process)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class _Output:
    def __init__(self, pipe: IO[bytes], scrubber: Scrubber) -> None:
        self._pipe = pipe
        self._poller = select.poll()
        self._poller.register(pipe, select.POLLIN)
        self._tail = Tail(scrubber, OUTPUT_LIMIT)
        self._unfinished = self._line = self._told = b""
        self._closed = False

    def read(self, seconds: float) -> None:
        if self._poller.poll(seconds * 1000):
            chunk = self._pipe.read(_PIPE_CAPACITY)
            self._follow(self._tail.feed(chunk))
            self._closed = not chunk

    def read_or_wait(self, process: subprocess.Popen[bytes]) -> None:
        if not self._closed:
            self.read(_POLL_SECONDS)
            return
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)

    def news(self) -> str:
        """Returns the last whole line, unless it has been returned already."""
        if not self._line or self._line == self._told:
            return ""
        self._told = self._line
        return self._line.decode(errors="replace")

    def text(self) -> str:
        self._tail.finish()
        return scrub(self._tail.text().strip())

    def _follow(self, masked: bytes) -> None:
        """A progress bar ends its lines with a carriage return."""
        whole, _, rest = (self._unfinished + masked).replace(b"\r", b"\n").rpartition(b"\n")
        self._unfinished = rest[: OUTPUT_LIMIT + 1]
        line = whole.rstrip().rpartition(b"\n")[2]
        if 0 < len(line) <= OUTPUT_LIMIT:
            self._line = line
