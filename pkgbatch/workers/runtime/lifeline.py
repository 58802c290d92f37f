"""This module stops a worker, and whatever works for it, when its client is gone.

The client holds one end of a pipe and never writes to it. A child process waits for that end to
close, since the bindings keep the interpreter's lock through a download and no thread would run.
"""

import fcntl
import os
import select
import signal
from contextlib import contextmanager

MYPY = False
if MYPY:
    from typing import Iterator, List, Optional

_pipe, _signal = -1, int(signal.SIGKILL)


def hold(descriptor, stop_signal):
    # type: (int, int) -> None
    """Keeps the pipe and the signal: SIGKILL, or SIGINT if a kill could corrupt the database."""
    global _pipe, _signal
    fcntl.fcntl(descriptor, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
    _pipe, _signal = descriptor, stop_signal


@contextmanager
def watched():
    # type: () -> Iterator[None]
    """Within the block, the death of the client or of this process ends the process group."""
    parent_gone, parent_alive = os.pipe()
    watcher = os.fork()
    if not watcher:
        try:
            os.close(parent_alive)
            while not _has_closed([_pipe, parent_gone], None):
                pass
            os.killpg(0, _signal)
        finally:
            os._exit(0)
    os.close(parent_gone)
    usual = signal.signal(signal.SIGINT, _give_up_if_alone)
    try:
        yield
    finally:
        os.kill(watcher, signal.SIGKILL)
        os.waitpid(watcher, 0)
        os.close(parent_alive)
        signal.signal(signal.SIGINT, usual)
        signal.siginterrupt(signal.SIGINT, False)


def _give_up_if_alone(*_details):
    # type: (object) -> None
    if _has_closed([_pipe], 0):
        raise KeyboardInterrupt


def _has_closed(pipes, milliseconds):
    # type: (List[int], Optional[int]) -> bool
    poller = select.poll()
    for pipe in pipes:
        poller.register(pipe, select.POLLIN)
    try:
        return bool(poller.poll(milliseconds))
    except select.error:  # On Python 2, a signal interrupts the wait.
        return False
