"""Puts results into words, for every kind of display."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from pkgbatch import Change, PackageResult, Report, StateResult
from pkgbatch.text import counted, listing, one_line

Detail = Literal["quiet", "usual", "verbose"]

_LOSSES = {
    "out_of_reach": "the old versions are out of reach (`install --undoable` keeps them)",
    "purged": "a purge deletes configuration and data for good",
    "reinstalled": "another build of the same version takes its place",
    "unrecorded": "it has no record",
}
_MAX_NAMES = 40


def describe_change(key: str, change: Change, *, downgrade: bool = False) -> str:
    if change.old and change.new:
        return f"{key} {change.old} -> {change.new}{' (downgrade)' if downgrade else ''}"
    return f"+ {key} {change.new}" if change.new else f"- {key} {change.old}"


def description(result: StateResult, detail: Detail) -> tuple[str, list[str]]:
    """Returns a state's comment, and the lines beneath it: its changes, or a step's output."""
    if not isinstance(result, PackageResult):
        shows_output = detail == "verbose" and result.ok  # A failure's comment has the output.
        changes = [one_line(f"{key}: {value}") for key, value in result.changes.items()]
        if result.ok and result.comment.endswith(f" {listing(result.changes)}"):
            changes = []  # The comment says as much.
        return result.comment, changes + (result.output.splitlines() if shows_output else [])

    def describe(key: str, change: Change) -> str:
        return one_line(describe_change(key, change, downgrade=key in result.downgraded))

    def is_listed(key: str, change: Change) -> bool:
        """Dependencies are only counted, unless one goes, goes back, or is all that moves."""
        is_notable = not change.new or key in result.downgraded
        return detail == "verbose" or is_notable or bool(change.old and not result.changes)

    listed = [
        f"{describe(key, change)} ({'dependency' if change.new else 'not named'})"
        for key, change in result.dependencies.items()
        if is_listed(key, change)
    ]
    unlisted = len(result.dependencies) - len(listed)
    count = (
        f"with {unlisted} {'dependency' if unlisted == 1 else 'dependencies'}" if unlisted else ""
    )
    if line := _in_one_line(result, count):
        return line, listed
    lines = [*(describe(*change) for change in result.changes.items()), *listed]
    return result.comment, [*lines, count] if count else lines


def _in_one_line(result: PackageResult, count: str) -> str | None:
    """Puts the version of a state's only package into its comment, which has the verb."""
    if len(result.changes) != 1 or not result.ok:
        return None
    ((key, change),) = result.changes.items()
    deed = re.match(rf"((?:would )?\w+) {re.escape(key)}(?=$|;| \()", result.comment)
    if not deed:
        return None
    versions = " -> ".join(filter(None, (change.old, change.new)))
    moved = versions if key == result.id else f"{key} {versions}"
    summary = ", ".join(filter(None, (f"{deed[1]} {moved}", count)))
    return one_line(summary) + result.comment[deed.end() :]


def is_shown(result: StateResult, detail: Detail) -> bool:
    return detail != "quiet" or result.status not in ("unchanged", "skipped")


def lines_of(result: StateResult, detail: Detail) -> list[str]:
    comment, details = description(result, detail)
    first, *rest = comment.splitlines() or [""]
    advice = [f"next: {one_line(result.advice)}"] if result.advice else []
    beneath = (f"{'':<12}{line}" for line in (*rest, *details, *advice))
    return [f"{result.status:<10}{one_line(result.id)}: {first}", *beneath]


def _is_only_assumed(result: StateResult) -> bool:
    """Returns whether a dry run could not find the package, and assumed that a real run will."""
    if not isinstance(result, PackageResult) or result.status != "changed":
        return False
    moves = result.changes or result.dependencies
    return result.uncertain and not (moves or result.holds or result.reconfigured or result.modules)


def totals(report: Report) -> str:
    counts = Counter(
        "uncertain" if _is_only_assumed(result) else result.status for result in report.states
    )
    states = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    summary = f"{states or 'no states'}; {counted(len(report.transactions), 'transaction')}"
    summary += "; a reboot is due" if report.reboot_required else ""
    return f"Dry run, nothing was changed: {summary}" if report.dry_run else summary


def afterwards(report: Report) -> Iterator[str]:
    """Yields the lines beneath the totals, such as those on an undo and on what to restart."""
    yield from _sizes(report)
    for kind in ("wanted", "held"):
        if keys := [key for key, kinds in (report.extras or {}).items() if kind in kinds]:
            yield one_line(f"{kind.capitalize()}, but not by the plan: {', '.join(keys)}")
    if report.run and any(result.reason == "script" for result in report.states):
        yield f"`pkgbatch history {report.run}` has all that the scripts printed."
    if report.undoable:
        proviso = ", while the old versions can be downloaded" if report.undo_downloads else ""
        yield f"This run {'could' if report.dry_run else 'can'} be undone{proviso}."
    for loss, cause in _LOSSES.items():
        if keys := [key for key, own in report.not_undoable.items() if own == loss]:
            verb = "could not" if report.dry_run else "cannot"
            yield one_line(f"This run {verb} be undone for {listing(keys, _MAX_NAMES)}: {cause}.")
    if report.restart:
        yield one_line(f"To restart: {listing(report.restart, _MAX_NAMES)}")


def _sizes(report: Report) -> Iterator[str]:
    sized = [t for t in report.transactions if t.download_bytes is not None]
    if sized:
        download = sum(transaction.download_bytes or 0 for transaction in sized)
        disk = sum(transaction.disk_bytes or 0 for transaction in sized)
        space = f"{'free' if disk < 0 else 'use'} {_bytes(abs(disk))} of disk space"
        rest = ", besides the uncertain states" if any(map(_is_only_assumed, report.states)) else ""
        yield f"It would download {_bytes(download) if download else 'nothing'}, and {space}{rest}."


def _bytes(count: int) -> str:
    """Uses powers of 1000, as apt does."""
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return counted(count, "byte")


def has_news(report: Report, detail: Detail) -> bool:
    """Returns False for a quiet run with nothing to tell, so that cron sends no mail."""
    return detail != "quiet" or bool(report.changed) or not report.ok
