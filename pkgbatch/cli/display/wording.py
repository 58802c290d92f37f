"""Puts results into words, for every kind of display."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from pkgbatch import Change, PackageResult, Reason, Report, StateResult
from pkgbatch.text import counted, listing, one_line

Detail = Literal["quiet", "usual", "verbose"]

_ADVICE: dict[Reason, str] = {
    "not_found": "check the name and the version, or add the repository that has it",
    "excluded": "lift the host's exclude or pin; on rpm, allow_excluded: true does",
    "unsolvable": "add the repository that has what it needs, or ask for another version",
    "conflict": "change or drop one of the two",
    "would_remove": "declare that package removed, or set allow_remove: true",
    "held": "name the held package, with hold: true to keep the hold or hold: false",
    "untrusted": "confirm the key or the checksum with the vendor",
    "download": "check the network and the mirror, and run again",
    "repository": "`pkgbatch doctor` shows which repositories can be read",
    "script": "mend the cause, and run again; `pkgbatch history last` has the whole output",
    "locked": "run again when that process has ended, or raise --lock-timeout",
    "interrupted": "run again",
    "not_undoable": "mend the cause, leave that package out, or run without --undoable",
}
_HAS_ITS_CURE = re.compile(
    r"\{module: |module state|stream cannot be switched|with --archives|release the hold"
)
_LOSSES = {
    "out_of_reach": "the old versions are out of reach (`install --undoable` keeps them)",
    "purged": "a purge deletes configuration and data for good",
    "reinstalled": "another build of the same version takes its place",
    "unrecorded": "it has no record",
}
_MAX_NAMES = 40


def next_step(result: StateResult) -> str | None:
    """Returns what the operator should do about a failure, if there is advice for its reason."""
    if result.reason == "unsolvable" and "security fix" in result.comment:
        return "install that version by name to see why, or accept its absence with exclude"
    if result.reason != "script" and _HAS_ITS_CURE.search(result.comment):
        return None  # The comment has the cure.
    if result.reason == "drift" and "lock" in result.comment:
        return "if the change is expected, run `pkgbatch lock` again"
    return _ADVICE.get(result.reason) if result.reason else None


def describe_change(key: str, change: Change, *, downgrade: bool = False) -> str:
    if change.old and change.new:
        return f"{key} {change.old} -> {change.new}{' (downgrade)' if downgrade else ''}"
    return f"+ {key} {change.new}" if change.new else f"- {key} {change.old}"


def details(result: StateResult, detail: Detail) -> list[str]:
    """Returns the lines beneath a state's comment: its changes, and perhaps a step's output."""
    if not isinstance(result, PackageResult):
        shows_output = detail == "verbose" and result.ok  # A failure's comment has the output.
        changes = [one_line(f"{key}: {value}") for key, value in result.changes.items()]
        return changes + (result.output.splitlines() if shows_output else [])

    def describe(key: str, change: Change) -> str:
        return one_line(describe_change(key, change, downgrade=key in result.downgraded))

    # Dependencies are only counted, but a removal or a downgrade is always listed.
    unlisted = {
        key
        for key, change in result.dependencies.items()
        if detail != "verbose" and change.new and key not in result.downgraded
    }
    lines = [describe(*item) for item in result.changes.items()]
    lines += [
        f"{describe(k, c)} (dependency)"
        for k, c in result.dependencies.items()
        if k not in unlisted
    ]
    count = f"with {len(unlisted)} {'dependency' if len(unlisted) == 1 else 'dependencies'}"
    if unlisted and len(lines) == 1:
        return [f"{lines[0]}, {count}"]
    return [*lines, count] if unlisted else lines


def is_shown(result: StateResult, detail: Detail) -> bool:
    return detail != "quiet" or result.status not in ("unchanged", "skipped")


def lines_of(result: StateResult, detail: Detail) -> list[str]:
    first, *rest = result.comment.splitlines() or [""]
    advice = [f"next: {step}"] if (step := next_step(result)) else []
    beneath = (f"{'':<12}{line}" for line in (*rest, *details(result, detail), *advice))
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
    """Yields the lines beneath the totals, on an undo and on what to restart."""
    if report.undoable:
        yield f"This run {'could' if report.dry_run else 'can'} be undone."
    for loss, cause in _LOSSES.items():
        if keys := [key for key, own in report.not_undoable.items() if own == loss]:
            verb = "could not" if report.dry_run else "cannot"
            yield one_line(f"This run {verb} be undone for {listing(keys, _MAX_NAMES)}: {cause}.")
    if report.restart:
        yield one_line(f"To restart: {listing(report.restart, _MAX_NAMES)}")


def has_news(report: Report, detail: Detail) -> bool:
    """Returns False for a quiet run with nothing to tell, so that cron sends no mail."""
    return detail != "quiet" or bool(report.changed) or not report.ok
