"""The private descriptors that lead to the client."""

from __future__ import absolute_import

import fcntl
import json
import os
import sys

MYPY = False
if MYPY:
    from typing import IO, Any, Dict, List

OUTPUT_LIMIT = 4000

_descriptors = []  # type: List[int]
_last_progress = []  # type: List[object]


def take_over_streams():
    # type: () -> IO[bytes]
    """Package scripts read stdin and write stdout, so the protocol moves off both."""
    _descriptors[:] = [os.dup(0), os.dup(1)]
    for descriptor in _descriptors:
        fcntl.fcntl(descriptor, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return os.fdopen(_descriptors[0], "rb")


def detach():
    # type: () -> None
    """For a child process that outlives the worker and must not speak for it."""
    while _descriptors:
        os.close(_descriptors.pop())


def send(message):
    # type: (Dict[str, Any]) -> None
    data = (json.dumps(message) + "\n").encode("ascii")
    try:
        while data and _descriptors:
            data = data[os.write(_descriptors[1], data) :]
    except OSError:
        pass  # the client is gone; a transaction under way must still finish


def progress(phase, package, fraction):
    # type: (str, str, float) -> None
    update = [phase, package, round(min(max(fraction, 0.0), 1.0), 2)]  # type: List[object]
    if update != _last_progress:
        _last_progress[:] = update
        send({"progress": update})


def log_exception():
    # type: () -> None
    """To standard error. The `traceback` module takes 20 ms to import on Python 3.14."""
    sys.__excepthook__(*sys.exc_info())


def text_of(value):
    # type: (Any) -> str
    """Text that JSON can carry, from an exception or from a script's bytes."""
    if not isinstance(value, (bytes, type(b"".decode()))):
        value = getattr(value, "value", value) if str is bytes else value  # type: ignore[comparison-overlap]
        value = value if hasattr(value, "encode") else str(value)
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value


def tail(text):
    # type: (str) -> str
    """The end of a long output. The cut word goes: it may be the rest of a URL's password."""
    if len(text) <= OUTPUT_LIMIT:
        return text
    words = text[-OUTPUT_LIMIT:].split(None, 1)
    return "... " + (words[1] if len(words) > 1 else "")
