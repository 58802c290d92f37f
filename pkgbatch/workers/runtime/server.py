"""This module is a worker's main loop, which answers each `Call` on its standard input."""

import gc
import importlib
import os
import signal
import sys

from pkgbatch.protocol import scrubber
from pkgbatch.protocol.encoding import decode
from pkgbatch.protocol.records import ABANDONABLE, Error, Reply
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.runtime import channel, lifeline, system

MYPY = False
if MYPY:
    from typing import Any

    from pkgbatch.protocol.records import Call

_BUGS = (AssertionError, AttributeError, LookupError, NameError, StopIteration, TypeError)


def serve(module, lifeline_descriptor, stop_signal):
    # type: (str, str, str) -> None
    """Passes each call to the object that `create` in the module returns, until input ends."""
    lifeline.hold(int(lifeline_descriptor), int(stop_signal))
    calls = channel.take_over_streams()
    # Only the client ends a worker. A handler ignores these signals, because package scripts would
    # inherit SIG_IGN, which Python itself sets for the last two.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, lambda *_: None)
        signal.siginterrupt(number, False)
    os.umask(0o022)
    try:
        create = _import_without_gc("pkgbatch.workers." + module).create
    except ImportError as error:
        channel.send(Error("bindings", str(error)))
        return
    channel.send(Reply(sys.executable))
    # A worker may be started ahead of need, so the host's settings are read only now.
    worker = None
    for call in (decode(line) for line in iter(calls.readline, b"")):
        try:
            scrubber.known.add(call.secrets)
            worker = worker or create()
            channel.send(Reply(_answer(worker, call)))
        except KeyboardInterrupt:  # The client is gone.
            break
        except Exception as error:
            channel.send(_describe(error))
    if worker:
        worker.close()  # A kill would leave stale locks in rpm's Berkeley database.


def _answer(worker, call):
    # type: (Any, Call) -> Any
    """Calls the operation. One that only waits for the network stops if the client dies."""
    operation = getattr(worker, call.operation)
    if call.operation not in ABANDONABLE:
        return operation(**call.arguments)
    temporary = call.arguments.pop("temporary")
    with lifeline.watched(), system.environment({"TMPDIR": temporary} if temporary else {}):
        return operation(**call.arguments)


def _import_without_gc(module):
    # type: (str) -> Any
    """Imports with the collector off, since the bindings make many objects and no garbage."""
    gc.disable()
    imported = importlib.import_module(module)
    if hasattr(gc, "freeze"):  # Python 3.7 added it.
        gc.freeze()
    gc.enable()
    return imported


def _describe(error):
    # type: (Exception) -> Error
    """Turns an exception into a masked reply. An unexpected one is also printed to stderr."""
    mask = scrubber.known.mask
    if isinstance(error, WorkerError):
        return Error(error.kind, mask(str(error)), error.reason, error.packages, error.advice)
    sys.__excepthook__(*sys.exc_info())  # `traceback` takes 20 ms to import on Python 3.14.
    if isinstance(error, _BUGS):
        return Error("failed", mask("internal error in the worker: %r" % error))
    return Error("failed", mask(str(error)) or type(error).__name__)
