"""One JSON request a line in; progress and then one reply out."""

from __future__ import absolute_import

import gc
import importlib
import json
import os
import signal
import sys

from . import channel
from .records import Scope, Want, WorkerError

MYPY = False
if MYPY:
    from typing import Any, Dict


def serve(module):
    # type: (str) -> None
    requests = channel.take_over_streams()
    # A handler, not SIG_IGN, which package scripts would inherit. The client says when to stop.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE):
        signal.signal(number, lambda *_: None)
        signal.siginterrupt(number, False)
    os.umask(0o022)
    try:
        create = _import_for_good(module).Manager
    except ImportError as error:
        channel.send({"error": "bindings", "message": str(error)})
        return
    channel.send({"result": sys.executable})
    # A worker may be started ahead of need, so the host's settings are read only now.
    manager = None
    for line in iter(requests.readline, b""):
        try:
            manager = manager or create()
            reply = {
                "result": _call(manager, json.loads(line.decode("ascii"), object_hook=_native))
            }
        except Exception as error:
            reply = _failure(error)
        channel.send(reply)
    if manager:
        manager.close()  # and a normal exit, or rpm leaves stale locks in a Berkeley database


def _import_for_good(module):
    # type: (str) -> Any
    """The bindings make many objects and no garbage: scanning them slows the start and the exit."""
    gc.disable()
    imported = importlib.import_module(module)
    if hasattr(gc, "freeze"):  # since Python 3.7
        gc.freeze()
    gc.enable()
    return imported


def _call(manager, request):
    # type: (Any, Dict[str, Any]) -> Any
    arguments = request["arguments"]
    if "wants" in arguments:
        arguments["wants"] = [_want(*fields) for fields in arguments["wants"]]
    if "scope" in arguments:
        arguments["scope"] = Scope(**arguments["scope"])
    return getattr(manager, request["operation"])(**arguments)


def _want(kind, target, ensure, constraint, *rest):
    # type: (str, str, str, Any, Any) -> Want
    return Want(kind, target, ensure, tuple(map(tuple, constraint)), *rest)


def _failure(error):
    # type: (Exception) -> Dict[str, Any]
    if isinstance(error, WorkerError):
        return {"error": error.kind, "reason": error.reason, "message": channel.text_of(error)}
    channel.log_exception()
    return {"error": "failed", "message": channel.text_of(error) or type(error).__name__}


def _native(value):
    # type: (Any) -> Any
    """Python 2 reads JSON as `unicode`, and its bindings want `str`."""
    if str is not bytes or isinstance(value, str):  # type: ignore[comparison-overlap]
        return value
    if isinstance(value, dict):
        return {_native(key): _native(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_native(item) for item in value]
    return value.encode("utf-8") if hasattr(value, "encode") else value
