"""A run as plain lines, for pipes and logs."""

from __future__ import annotations

import sys
from collections import Counter

from pkgbatch import Change, PackageResult, Report, StateResult
from pkgbatch.cli.streams import say
from pkgbatch.events import BatchStarted, Event, Notice, StateFinished
from pkgbatch.text import counted, listing, one_line


def describe_change(key: str, change: Change) -> str:
    if change.old and change.new:
        return f"{key} {change.old} -> {change.new}"
    return f"+ {key} {change.new}" if change.new else f"- {key} {change.old}"


def change_lines(result: StateResult) -> list[str]:
    if not isinstance(result, PackageResult):
        return [one_line(f"{key}: {value}") for key, value in result.changes.items()]
    lines = [describe_change(*item) for item in result.changes.items()]
    lines += [f"{describe_change(*item)} (dependency)" for item in result.dependencies.items()]
    return list(map(one_line, lines))


def _only_hoped_for(result: StateResult) -> bool:
    if not isinstance(result, PackageResult) or result.status != "changed":
        return False
    return result.uncertain and not (
        result.changes or result.dependencies or result.holds or result.reconfigured
    )


def totals(report: Report) -> str:
    # A name that a dry run could not find may or may not be there in the real one.
    counts = Counter(
        "uncertain" if _only_hoped_for(result) else result.status for result in report.states
    )
    states = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    summary = f"{states or 'no states'}; {counted(len(report.transactions), 'transaction')}"
    summary += "; a reboot is due" if report.reboot_required else ""
    return f"Dry run, nothing was changed: {summary}" if report.dry_run else summary


class PlainDisplay:
    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet

    def handle(self, event: Event) -> None:
        if isinstance(event, Notice):
            say(event.message, sys.stderr)
        elif self._quiet:
            return
        elif isinstance(event, BatchStarted):
            say(one_line(f"batch: {listing(event.states)}"))
        elif isinstance(event, StateFinished):
            result = event.result
            first, *rest = result.comment.splitlines() or [""]
            lines = [
                f"{result.status:<10}{one_line(result.id)}: {first}",
                *rest,
                *change_lines(result),
            ]
            say(f"\n{'':<12}".join(lines))

    def close(self) -> None:
        """Lines need no tidying away."""

    def summarise(self, report: Report) -> None:
        for error in report.errors:
            say(f"error: {error}", sys.stderr)
        say(totals(report))
