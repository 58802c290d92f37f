"""`pkgbatch install`."""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
from argparse import Namespace
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, TextIO

import pkgbatch
from pkgbatch import StartError, providers
from pkgbatch.cli.streams import say, stdout_reserved

if TYPE_CHECKING:
    from pkgbatch.cli.plain import PlainDisplay


class _Interruption:
    """Set by a signal. Not a `threading.Event`, whose lock a handler could deadlock on."""

    def __init__(self) -> None:
        self._received = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # nohup
                signal.signal(number, self._receive)

    def _receive(self, *_details: object) -> None:
        self._received = True
        with suppress(OSError):  # not through `sys.stderr`, which may be in the middle of a write
            os.write(
                2, b"\nstopping: a running transaction will finish first, and nothing new starts\n"
            )

    def is_set(self) -> bool:
        return self._received


def run(arguments: Namespace) -> bool:
    with ExitStack() as stack:
        # First of all, so that the worker's imports overlap with ours.
        provider = arguments.provider
        with suppress(StartError):  # `apply` raises it again, once the plan is known to be valid
            provider = stack.enter_context(closing(providers.create(provider)))
        plan = pkgbatch.load(*arguments.plan, tree=arguments.tree, env=arguments.env)
        apply = pkgbatch.apply
        gc.freeze()  # all this lives as long as we do, and need not be scanned at exit either
        gc.enable()

        display = _display(sys.stderr if arguments.json else sys.stdout, quiet=arguments.json)
        with closing(display), stdout_reserved() if arguments.json else ExitStack():
            report = apply(
                plan,
                provider=provider,
                dry_run=arguments.dry_run,
                refresh=arguments.refresh,
                lock_timeout=arguments.lock_timeout,
                bootstrap=arguments.bootstrap,
                prefetch=arguments.prefetch,
                on_event=display.handle,
                stop=_Interruption(),
            )
    if arguments.json:
        say(json.dumps(report.model_dump(mode="json"), indent=2))
    else:
        display.summarise(report)
    return report.ok


def _display(stream: TextIO, *, quiet: bool) -> PlainDisplay:
    if stream.isatty() and os.environ.get("TERM") != "dumb":
        from pkgbatch.cli.live import LiveDisplay

        return LiveDisplay(stream)
    from pkgbatch.cli.plain import PlainDisplay

    return PlainDisplay(quiet=quiet)
