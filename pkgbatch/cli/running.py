"""What the commands that run states share: signals, the display and the report."""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, TextIO

from pkgbatch import PlanError
from pkgbatch.cli.streams import say, stdout_reserved
from pkgbatch.output import OutputFile

if TYPE_CHECKING:
    from pkgbatch import Report
    from pkgbatch.cli.display.plain import PlainDisplay
    from pkgbatch.cli.display.wording import Detail


class Interruption:
    """Set by a signal. Not a `threading.Event`, whose lock a handler could deadlock on."""

    def __init__(self) -> None:
        self._received = False
        self._signals = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
            self._signals.append(signal.SIGHUP)
        for number in self._signals:
            signal.signal(number, self._receive)

    def end(self) -> None:
        """Signals end the process again, as they must if it waits for a pipe's reader."""
        for number in self._signals:
            signal.signal(number, signal.SIG_DFL)

    def _receive(self, *_details: object) -> None:
        self._received = True
        with suppress(OSError):  # not through `sys.stderr`, which may be in the middle of a write
            os.write(
                2, b"\nstopping: a running transaction will finish first, and nothing new starts\n"
            )

    def is_set(self) -> bool:
        return self._received


def show_run(
    arguments: Namespace, run: Callable[..., Report], inputs: Iterable[str], *, steps: bool
) -> Report:
    """`run` takes the keywords that `apply` and `undo` have in common.

    A report with the output of `steps` is private.
    """
    as_json = arguments.json or arguments.report == "-"
    path = None if arguments.report == "-" else arguments.report
    output = OutputFile(path, inputs, private=steps) if path else None
    gc.freeze()  # all this lives as long as we do, and need not be scanned at exit either
    gc.enable()
    detail: Detail = "quiet" if arguments.quiet else "verbose" if arguments.verbose else "usual"
    display = display_for(sys.stderr, None) if as_json else display_for(sys.stdout, detail)
    interruption = Interruption()
    with closing(display), stdout_reserved() if as_json else ExitStack():
        report = run(
            refresh=arguments.refresh,
            ignore_repositories=arguments.ignore_repository,
            lock_timeout=arguments.lock_timeout,
            on_event=display.handle,
            stop=interruption,
            **({"on_output": display.show_output} if steps else {}),
        )
    if output:
        if output.is_stream:
            interruption.end()
        report = _write(report, output)
    if as_json:
        say(_as_json(report))
    else:
        display.summarise(report)
    return report


def _as_json(report: Report) -> str:
    return json.dumps(report.model_dump(mode="json"), indent=2)


def _write(report: Report, output: OutputFile) -> Report:
    try:
        output.write(f"{_as_json(report)}\n")
    except PlanError as error:
        errors = [*report.errors, *map(str, error.problems)]
        return report.model_copy(update={"ok": False, "errors": errors})
    return report


def display_for(stream: TextIO, detail: Detail | None) -> PlainDisplay:
    """Without `detail`, it shows only notices and progress."""
    if stream.isatty() and os.environ.get("TERM") != "dumb":
        from pkgbatch.cli.display.live import LiveDisplay

        return LiveDisplay(stream, detail)
    from pkgbatch.cli.display.plain import PlainDisplay

    return PlainDisplay(detail)
