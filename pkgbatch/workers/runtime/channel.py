"""This module owns the pipes on which a worker and its client talk."""

import fcntl
import os

from pkgbatch.protocol.encoding import encode
from pkgbatch.protocol.records import ProgressUpdate

MYPY = False
if MYPY:
    from typing import IO, List

    from pkgbatch.protocol.encoding import Record

_streams = []  # type: List[IO[bytes]]
_last_progress = []  # type: List[ProgressUpdate]


def take_over_streams():
    # type: () -> IO[bytes]
    """Moves the pipes off stdin and stdout, which package scripts use. Returns the input."""
    _streams[:] = [os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")]
    for stream in _streams:
        fcntl.fcntl(stream, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return _streams[0]


def detach():
    # type: () -> None
    """Closes the pipes in a child process, which may outlive the worker and must not reply."""
    while _streams:
        _streams.pop().close()


def send(message):
    # type: (Record) -> None
    line = encode(message)
    try:
        if _streams:
            _streams[1].write(line)
            _streams[1].flush()
    except EnvironmentError:
        pass  # The client is gone, but a transaction under way must still finish.


def progress(phase, package, fraction):
    # type: (str, str, float) -> None
    """Tells the client how far a phase has come, unless that would repeat the last message."""
    update = ProgressUpdate(phase, package, round(min(max(fraction, 0.0), 1.0), 2))
    if [update] != _last_progress:
        _last_progress[:] = [update]
        send(update)
