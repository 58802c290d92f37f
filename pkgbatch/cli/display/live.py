"""Shows a run on a terminal, as live progress and then a table. No text is read as markup."""

from __future__ import annotations

from contextlib import suppress
from typing import TextIO

from rich.console import Console
from rich.padding import Padding
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn
from rich.table import Column, Table
from rich.text import Text

from pkgbatch import Report, StateResult, events
from pkgbatch.cli.display.plain import PlainDisplay
from pkgbatch.cli.display.wording import (
    Detail,
    afterwards,
    description,
    has_news,
    is_shown,
    totals,
)
from pkgbatch.text import listing, one_line

_STYLES = {
    "changed": "green",
    "unchanged": "dim",
    "failed": "bold red",
    "blocked": "red",
    "skipped": "yellow",
}
_PHASES = {
    "refresh": "refreshing",
    "download": "downloading",
    "repack": "repacking",
    "install": "installing",
}


class LiveDisplay(PlainDisplay):
    def __init__(self, stream: TextIO, detail: Detail | None) -> None:
        super().__init__(detail)
        self._console = Console(file=stream, markup=False, highlight=False, emoji=False)
        self._progress = Progress(
            SpinnerColumn("line" if self._console.options.ascii_only else "dots"),
            BarColumn(bar_width=16),
            TaskProgressColumn(),
            TextColumn(
                "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
            ),
            expand=True,
            console=self._console,
            transient=True,
        )
        # The total is just out of reach, since rich stops the spinner of a finished task.
        self._task = self._progress.add_task("", total=1.001)

    def handle(self, event: events.Event) -> None:
        with suppress(OSError):  # The terminal may have hung up.
            if isinstance(event, events.Notice):
                self._console.print(Text(event.message, "yellow"))
            elif isinstance(event, events.StepStarted):
                self._show(f"running {event.id}", 0)
            elif isinstance(event, events.BatchStarted):
                self._show(f"solving {listing(event.states, 3)}", 0)
            elif isinstance(event, events.Progress):
                phase = _PHASES.get(event.phase, event.phase)
                self._show(f"{phase} {event.package}", event.fraction)

    def show_output(self, step: str, line: str) -> None:
        with suppress(OSError):
            self._show(f"running {step}: {line[:200]}", 0)

    def _show(self, activity: str, fraction: float) -> None:
        self._progress.update(self._task, description=one_line(activity), completed=fraction)
        self._progress.start()

    def close(self) -> None:
        with suppress(OSError):
            if self._progress.live.is_started:
                self._progress.stop()

    def summarise(self, report: Report) -> None:
        """Prints the results. Failures come last and at full width, where they are seen first."""
        detail = self._detail
        if not (detail and has_news(report, detail)):
            return
        shown = [result for result in report.states if is_shown(result, detail)]
        with suppress(OSError, UnicodeError):
            if others := [result for result in shown if result.status != "failed"]:
                self._console.print(_table(others, detail))
            for result in (result for result in shown if result.status == "failed"):
                self._print_failure(result, detail)
            for error in report.errors:
                self._console.print(Text(f"error: {error}", "bold red"))
            self._console.print(Text(f"\n{totals(report)}", "bold" if report.ok else "bold red"))
            for line in afterwards(report):
                self._console.print(Text(line))

    def _print_failure(self, result: StateResult, detail: Detail) -> None:
        status = Text("failed", _STYLES["failed"])
        self._console.print(Text.assemble("\n", status, "  ", (one_line(result.id), "bold")))
        body = _description(result, detail)
        if result.advice:
            body.append(f"\nNext: {one_line(result.advice)}", "yellow")
        self._console.print(Padding(body, (0, 0, 0, 2), expand=False))


def _table(results: list[StateResult], detail: Detail) -> Table:
    columns = Column(no_wrap=True), Column(overflow="fold", max_width=24), Column(overflow="fold")
    table = Table.grid(*columns, padding=(0, 2))
    for result in results:
        status = Text(result.status, _STYLES[result.status])
        table.add_row(status, Text(one_line(result.id), "bold"), _description(result, detail))
    return table


def _description(result: StateResult, detail: Detail) -> Text:
    comment, details = description(result, detail)
    text = Text(comment)
    for line in details:
        text.append(f"\n{line}", "dim")
    return text
