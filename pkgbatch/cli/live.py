"""A run on a terminal: live progress, then a table. All text goes in as `Text`, never as markup."""

from __future__ import annotations

from contextlib import suppress
from typing import TextIO

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from pkgbatch import Report, events
from pkgbatch.cli.plain import PlainDisplay, change_lines, totals
from pkgbatch.text import listing, one_line

_STYLES = {
    "changed": "green",
    "unchanged": "dim",
    "failed": "bold red",
    "blocked": "red",
    "skipped": "yellow",
}
_PHASES = {"refresh": "refreshing", "download": "downloading", "install": "installing"}


class LiveDisplay(PlainDisplay):
    def __init__(self, stream: TextIO) -> None:
        super().__init__(quiet=True)
        self._console = Console(file=stream, markup=False, highlight=False, emoji=False)
        self._progress = Progress(
            SpinnerColumn("line" if self._console.options.ascii_only else "dots"),
            BarColumn(bar_width=24),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
        )
        self._task = self._progress.add_task("", total=None)

    def handle(self, event: events.Event) -> None:
        with suppress(OSError):  # the terminal may have hung up
            if isinstance(event, events.Notice):
                self._console.print(Text(event.message, "yellow"))
            elif isinstance(event, events.StepStarted):
                self._show(f"running {event.id}", 0)
            elif isinstance(event, events.BatchStarted):
                self._show(f"solving {listing(event.states, 3)}", 0)
            elif isinstance(event, events.Progress):
                self._show(
                    f"{_PHASES.get(event.phase, event.phase)} {event.package}", event.fraction
                )

    def _show(self, activity: str, fraction: float) -> None:
        self._progress.update(
            self._task, description=one_line(activity), total=1.001, completed=fraction
        )
        self._progress.start()

    def close(self) -> None:
        with suppress(OSError):
            if self._progress.live.is_started:
                self._progress.stop()

    def summarise(self, report: Report) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for heading in ("State", "Status", "Transaction", "Result"):
            table.add_column(heading, overflow="fold")
        for result in report.states:
            details = Text(result.comment)
            for line in change_lines(result):
                details.append(f"\n{line}", "dim")
            status = Text(result.status, _STYLES[result.status])
            table.add_row(
                Text(one_line(result.id), "bold"), status, str(result.transaction or ""), details
            )
        with suppress(OSError, UnicodeError):
            self._console.print(table)
            for error in report.errors:
                self._console.print(Text(f"error: {error}", "bold red"))
            self._console.print(Text(f"\n{totals(report)}", "bold" if report.ok else "bold red"))
