"""Shows a run as plain lines, for pipes and logs."""

from __future__ import annotations

import sys

from pkgbatch import Report
from pkgbatch.cli.display.wording import Detail, afterwards, has_news, is_shown, lines_of, totals
from pkgbatch.cli.streams import say
from pkgbatch.events import BatchStarted, Event, Notice, StateFinished
from pkgbatch.text import listing, one_line


class PlainDisplay:
    def __init__(self, detail: Detail | None) -> None:
        self._detail = detail

    def handle(self, event: Event) -> None:
        detail = self._detail
        if isinstance(event, Notice):
            say(event.message, sys.stderr)
        elif isinstance(event, BatchStarted) and detail in ("usual", "verbose"):
            say(one_line(f"batch: {listing(event.states)}"))
        elif isinstance(event, StateFinished) and detail and is_shown(event.result, detail):
            say("\n".join(lines_of(event.result, detail)))

    def show_output(self, step: str, line: str) -> None:
        """Does nothing, since a log gets a step's whole output when the step ends."""

    def close(self) -> None:
        """Does nothing, since plain lines leave nothing to clear from the screen."""

    def summarise(self, report: Report) -> None:
        for error in report.errors:
            say(f"error: {error}", sys.stderr)
        if self._detail and has_news(report, self._detail):
            say("\n".join([totals(report), *afterwards(report)]))
