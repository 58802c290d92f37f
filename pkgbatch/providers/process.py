"""This module starts one worker process, and holds the conversation with it."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pkgbatch.protocol.encoding import decode, encode
from pkgbatch.protocol.records import Call, Error, ProgressUpdate
from pkgbatch.protocol.secret import Secret
from pkgbatch.providers.interface import Locked, Observer, ProviderError, Unsolvable

_LAUNCHER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "workers", "launch.py")
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_POLL_SECONDS = 0.1
_LOG_TAIL = 600
_LOG_MASKED = 2**17
"""This much is masked before the tail is cut, since half a secret would not be recognised."""


class MissingBindings(ProviderError):
    """The worker's Python cannot import the manager's bindings."""


_ERRORS = {"locked": Locked, "unsolvable": Unsolvable, "bindings": MissingBindings}


def system_environment(locale: str = "C.UTF-8") -> dict[str, str]:
    """Returns an environment with untranslated messages, and no trace of our own Python."""
    foreign = ("PYTHON", "LC_", "LANG", "VIRTUAL_ENV")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return {**kept, "LC_ALL": locale, "PATH": SYSTEM_PATH}


def _is_logging() -> bool:
    """Nobody can be listening unless `logging` is imported, and importing it would take time."""
    logging = sys.modules.get("logging")
    return logging is not None and logging.getLogger("pkgbatch.worker").isEnabledFor(logging.DEBUG)


class Lifeline:
    """This pipe closes when our process dies. Workers then stop, unless they are committing."""

    def __init__(self, stop_signal: signal.Signals) -> None:
        self.stop_signal = stop_signal
        theirs, ours = os.pipe()
        self.workers_end = os.fdopen(theirs, "rb")
        self._own_end = os.fdopen(ours, "wb")

    def close(self) -> None:
        self.workers_end.close()
        self._own_end.close()


class WorkerProcess:
    def __init__(
        self,
        interpreter: str,
        module: str,
        environment: Mapping[str, str],
        wrapper: Sequence[str],
        lifeline: Lifeline,
    ) -> None:
        """`wrapper` is a command that prepares something and then becomes the worker."""
        python2 = "python2" in interpreter
        # This is no pipe, since the worker must be able to finish a transaction without us.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [
                *wrapper,
                interpreter,
                *(["-E", "-s", "-B"] if python2 else ["-I"]),
                _LAUNCHER,
                module,
                str(lifeline.workers_end.fileno()),
                str(lifeline.stop_signal.value),
            ],
            pass_fds=[lifeline.workers_end.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd="/",
            env={**system_environment("C" if python2 else "C.UTF-8"), **environment},
            # Neither Ctrl-C nor a signal to our group may reach dpkg or rpm.
            start_new_session=True,
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests = self._process.stdin
        self._replies = self._process.stdout
        self._buffer = bytearray()
        self._greeted = False
        self._warming_up = False
        self._used = False
        self._told: set[Secret] = set()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def warm_up(self, operation: str) -> None:
        """Lets the worker fill its caches while we are busy. Nobody waits for the answer."""
        self._send(operation, {})
        self._warming_up = True

    def call(
        self, operation: str, arguments: dict[str, Any], observer: Observer, *, abandonable: bool
    ) -> Any:
        exchange = partial(self._exchange, operation, arguments, observer, abandonable=abandonable)
        if not _is_logging():
            return exchange()
        from pkgbatch.providers.debug_log import logged

        return logged(exchange, self._process.pid, operation, arguments, observer.scrubber)

    def _exchange(
        self, operation: str, arguments: dict[str, Any], observer: Observer, *, abandonable: bool
    ) -> Any:
        untold = set(observer.scrubber) - self._told
        self._told |= untold
        self._send(operation, arguments, tuple(untold))
        if not self._greeted:
            self._greeted = True
            self._receive(observer, abandonable=False)
        if self._warming_up:
            self._warming_up = False
            self._read_line(observer, abandonable=False)
        return self._receive(observer, abandonable=abandonable)

    def _send(
        self, operation: str, arguments: dict[str, Any], secrets: Sequence[Secret] = ()
    ) -> None:
        self._used = True
        with suppress(BrokenPipeError):  # Reading will say what became of the worker.
            self._requests.write(encode(Call(operation, arguments, secrets)))
            self._requests.flush()

    def _receive(self, observer: Observer, *, abandonable: bool) -> Any:
        while True:
            message = decode(self._read_line(observer, abandonable=abandonable))
            if isinstance(message, ProgressUpdate):
                observer.progress(message.phase, message.package, message.fraction)
            elif isinstance(message, Error):
                error = _ERRORS.get(message.kind, ProviderError)(message.message)
                raise error.because(message.reason, message.advice).about(message.packages)
            else:
                return message.result

    def _read_line(self, observer: Observer, *, abandonable: bool) -> bytes:
        poller = select.poll()
        poller.register(self._replies, select.POLLIN)
        while (end := self._buffer.find(b"\n")) < 0:
            if abandonable and observer.stopping:
                self.kill()
                raise ProviderError("interrupted").because("interrupted", "run again")
            # Its children may keep the pipe open, so silence from a dead worker is an answer too.
            alive = self.alive
            if poller.poll(_POLL_SECONDS * 1000 if alive else 0):
                chunk = os.read(self._replies.fileno(), 2**16)
                self._buffer += chunk
                alive = bool(chunk)
            if not alive and b"\n" not in self._buffer:
                raise ProviderError(self._exit_message(observer))
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line

    def _exit_message(self, observer: Observer) -> str:
        code = self._process.wait()
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        size = os.fstat(self._log.fileno()).st_size
        end = os.pread(self._log.fileno(), _LOG_MASKED, max(0, size - _LOG_MASKED))
        masked = observer.scrubber.mask(end.decode(errors="replace"))
        lines = masked[-_LOG_TAIL:].splitlines()
        last_words = "\n".join(lines[1:] if len(masked) > _LOG_TAIL else lines).strip()
        return f"the package manager's worker {how}" + (f": {last_words}" if last_words else "")

    def kill(self) -> None:
        """Kills the worker and its download helpers. It must not be committing."""
        if self.alive:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        """The worker finishes what it is doing, and exits at the end of its input."""
        if not self._used:  # It is only importing its bindings.
            self.kill()
        with suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()
        self._process.wait()
        self._log.close()
