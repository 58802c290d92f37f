"""Keeps a session's record in the history up to date. A failure to do so is only a warning."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pkgbatch.engine.context import Context
from pkgbatch.errors import StartError
from pkgbatch.features.history import run_files
from pkgbatch.providers import Database, Entry
from pkgbatch.report import Report

_MAX_OUTPUT = 2**20


class Recorder:
    """It writes a `Run` from plain values, since building that model would slow every run."""

    def __init__(self, context: Context, report: Callable[[], Report], *, wanted: bool) -> None:
        self._context, self._report = context, report
        may_write = os.geteuid() == 0 or run_files.VARIABLE in os.environ
        self._may_write = may_write and not context.dry_run
        self.active = wanted and self._may_write
        self.number: int | None = None
        self.undoes: int | None = None
        self._before: dict[str, dict[str, Any]] = {}
        self._after: dict[str, dict[str, Any]] = {}
        self._purged: set[str] = set()
        self._output: dict[int, str] = {}

    def moves(self, before: Database, after: Mapping[str, Entry]) -> None:
        """What is about to happen to these packages, or what has."""
        for key, entry in after.items():
            self._note(key, _snapshot(before.entry(key)), _snapshot(entry))

    def marks(
        self, database: Database, keys: Iterable[str], was: Collection[str], now: Collection[str]
    ) -> None:
        """`was` and `now` are the automatic packages."""
        for key in keys:
            if key not in self._before:
                self.moves(database, {key: database.entry(key)})
            before = {"automatic": key in was} if self._before[key]["versions"] else {}
            self._note(key, before, {"automatic": key in now})

    @contextmanager
    def watching_locks(
        self, keys: Sequence[str], read: Callable[[Sequence[str]], Mapping[str, Sequence[str]]]
    ) -> Iterator[None]:
        """Notes the version locks of these packages before and after a change to them."""
        if not (self.active and keys):
            yield
            return
        was = read(keys)
        yield
        for key, now in read(keys).items():
            self._note(key, {"version_locks": list(was[key])}, {"version_locks": list(now)})

    def purges(self, keys: Iterable[str]) -> None:
        self._purged.update(keys)

    def printed(self, transaction: int, output: str) -> None:
        self._output[transaction] = output
        while sum(map(len, self._output.values())) > _MAX_OUTPUT:
            del self._output[min(self._output)]

    def save(self, *, finished: bool = False) -> None:
        """A run that has no record must still keep a bare `undo` from taking an older one."""
        if not self._may_write:
            return
        report = self._report()
        changed = [key for key in self._after if self._has_changed(key)]
        if self.active and (changed or not report.ok or report.transactions or self.number):
            self._write(report, changed, finished)
        if self.number is None and (changed or report.changed or not report.ok):
            run_files.note_gap()
        if finished:
            self.stop()

    @property
    def has_changes(self) -> bool:
        return self.number is not None or any(map(self._has_changed, self._after))

    def stop(self) -> None:
        self.active = self._may_write = False

    def _write(self, report: Report, changed: list[str], finished: bool) -> None:
        try:
            self.number = run_files.save(
                lambda number: self._text(number, report, changed, finished), self.number
            )
        except (OSError, StartError) as error:
            cause = getattr(error, "strerror", None) or error
            message = f"this run cannot be recorded in {run_files.folder()}: {cause}"
            self._context.warn(message, harmless=True)

    def _note(self, key: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
        self._before[key] = {**before, **self._before.get(key, {})}
        self._after[key] = {**self._after.get(key, {}), **after}

    def _has_changed(self, key: str) -> bool:
        before, after = self._before[key], self._after[key]
        return key in self._purged or any(after[name] != before[name] for name in before)

    def _text(self, number: int, report: Report, keys: list[str], finished: bool) -> str:
        packages = {
            key: {
                "before": self._before[key],
                "after": self._after[key],
                "purged": key in self._purged,
            }
            for key in sorted(keys)
        }
        stored = {**report.model_dump(mode="json"), "run": number}
        run = {
            "format": 1,
            "id": number,
            "program": os.path.basename(sys.argv[0]),  # its arguments may hold secrets
            "finished": finished,
            "undoes": self.undoes,
            "packages": packages,
            "output": {key: self._context.redact(text) for key, text in self._output.items()},
            "report": stored,
        }
        return json.dumps(run) + "\n"


def _snapshot(entry: Entry) -> dict[str, Any]:
    return {"versions": list(entry.versions if entry.present else ()), "held": entry.held}
