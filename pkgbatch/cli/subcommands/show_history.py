"""`history` lists the recorded runs, or shows one of them in full."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from textwrap import indent

from pkgbatch import Change, Run, find_run, iter_history
from pkgbatch.cli.display.wording import afterwards, describe_change, lines_of, totals
from pkgbatch.cli.streams import say
from pkgbatch.cli.subcommands import OK
from pkgbatch.text import listing, one_line, printable


def history(arguments: Namespace) -> int:
    if arguments.run is None:
        runs = iter_history(lambda message: say(f"warning: {message}", sys.stderr))
        for text in _as_json(runs) if arguments.json else _table(runs):
            say(text)
        return OK
    record = find_run(None if arguments.run == "last" else int(arguments.run))
    if arguments.json:
        say(json.dumps(record.model_dump(mode="json"), indent=2))
    else:
        say(printable("\n".join(_in_full(record))))
    return OK


def _as_json(runs: Iterator[Run]) -> Iterator[str]:
    """Yields a JSON list in parts, since 500 large runs do not fit in a small host's memory."""
    previous = ""
    for record in runs:
        yield f"{previous}," if previous else "["
        fields = record.model_dump(mode="json", exclude={"output"})
        previous = indent(json.dumps(fields, indent=2), "  ")
    yield f"{previous}\n]" if previous else "[]"


def _table(runs: Iterator[Run]) -> list[str]:
    heading = f"{'RUN':>5}  {'STARTED (UTC)':<18}{'RESULT':<12}PACKAGES"
    rows = list(map(_row, runs))
    return [heading, *rows] if rows else ["No run has been recorded."]


def _result(record: Run) -> str:
    return "unfinished" if not record.finished else "ok" if record.report.ok else "failed"


def _started(record: Run) -> str:
    return (record.report.started or "")[:16].replace("T", " ")


def _row(record: Run) -> str:
    """Returns a run's line, which counts packages as added (+), changed (~) and removed (-)."""
    moves = [(move.before.versions, move.after.versions) for move in record.packages.values()]
    counts = Counter(
        "+" if not old else "-" if not new else "~" for old, new in moves if old != new
    )
    numbers = " ".join(f"{sign}{counts[sign]}" for sign in "+~-" if counts[sign])
    what = "  ".join(filter(None, (numbers, _subject(record))))
    return one_line(f"{record.id:>5}  {_started(record):<18}{_result(record):<12}{what}")


def _subject(record: Run) -> str:
    """Names the states that did something. One state, such as `remove`, says little by itself."""
    states = [state for state in record.report.states if state.status in ("changed", "failed")]
    only = states[0] if len(states) == 1 else None
    if only and only.kind == "packages" and only.changes.keys() - {only.id}:
        return f"{only.id}: {listing(only.changes, 2)}"
    return listing([state.id for state in states] or record.subjects, 3)


def _in_full(record: Run) -> Iterator[str]:
    report = record.report
    yield f"Run {record.id}, by {record.program}, started {_started(record)} UTC: {_result(record)}"
    for result in report.states:
        yield from lines_of(result, "verbose")
    if not record.finished:
        yield "It is still running, or was killed. It had begun these changes:"
        for key, move in record.packages.items():
            change = Change(old=",".join(move.before.versions), new=",".join(move.after.versions))
            yield f"  {describe_change(key, change)}"
    yield from (f"warning: {warning}" for warning in report.warnings)
    yield from (f"error: {error}" for error in report.errors)
    yield totals(report)
    yield from afterwards(report.model_copy(update={"run": None}))  # The output follows.
    for number, output in record.output.items():
        yield f"\nTransaction {number} printed:\n{output.rstrip()}"
