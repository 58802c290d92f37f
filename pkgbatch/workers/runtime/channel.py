"""The private descriptors that lead to the client."""

from __future__ import absolute_import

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
    """Package scripts read stdin and write stdout, so the protocol moves off both."""
    _streams[:] = [os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")]
    for stream in _streams:
        fcntl.fcntl(stream, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return _streams[0]


def detach():
    # type: () -> None
    """For a child process that outlives the worker and must not speak for it."""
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
        pass  # the client is gone; a transaction under way must still finish


def progress(phase, package, fraction):
    # type: (str, str, float) -> None
    update = ProgressUpdate(phase, package, round(min(max(fraction, 0.0), 1.0), 2))
    if [update] != _last_progress:
        _last_progress[:] = [update]
        send(update)
