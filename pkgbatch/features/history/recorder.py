"""This module keeps a run's record in the history up to date. A failure is only a warning."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from pkgbatch.engine.context import Context
from pkgbatch.engine.hooks import Recorder
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.values import Changeset, all_wants
from pkgbatch.errors import StartError
from pkgbatch.features.history import run_files
from pkgbatch.features.history.old_versions import OldVersions
from pkgbatch.protocol.records import Build, ModuleSetting
from pkgbatch.providers import Database, Entry, Fault, ProviderError
from pkgbatch.report import Loss, Report

if TYPE_CHECKING:
    from pkgbatch.features.history.keeping import VersionKeeper

_MAX_OUTPUT = 2**20


class HistoryRecorder(Recorder):
    """It writes a `Run` from plain values, since building that model would slow every run."""

    def __init__(
        self,
        context: Context,
        report: Callable[[], Report],
        *,
        wanted: bool = True,
        undoes: int | None = None,
        undoable: bool = False,
        locked: Iterable[Build] = (),
    ) -> None:
        """`locked` has the builds of the run's lock."""
        self.old = OldVersions()
        self._wanted = wanted
        self._undoable = undoable
        self._locked = [build for build in locked if build.checksum]
        self._keeper: VersionKeeper | None = None
        self._context = context
        self._report = report
        self._undoes = undoes
        may_write = os.geteuid() == 0 or run_files.VARIABLE in os.environ
        self._may_write = may_write and not context.dry_run
        self._active = wanted and self._may_write
        self._before: dict[str, dict[str, Any]] = {}
        self._after: dict[str, dict[str, Any]] = {}
        self._output: dict[int, str] = {}
        self._modules: dict[str, tuple[ModuleSetting, ModuleSetting]] = {}
        self._groups: dict[str, bool] = {}
        self._earlier_groups: set[str] | None = None

    @property
    def not_undoable(self) -> dict[str, Loss] | None:
        moved = self.old.affected
        if moved and self.number is None and not (self._wanted and self._context.dry_run):
            return dict.fromkeys(sorted(moved), "unrecorded")
        return self.old.losses(self._kept) if moved else None

    @property
    def undo_downloads(self) -> bool:
        return self.old.needs_repositories(self._kept)

    @property
    def _kept(self) -> Collection[Build]:
        return self._keeper.kept if self._keeper else ()

    def after_batch(self, host: Host, surveyor: Surveyor) -> None:
        if self._wanted and not self._context.stopping:
            self.old.look_further(host, surveyor, self._kept)

    def keep_outgoing(
        self, host: Host, surveyor: Surveyor, changeset: Changeset
    ) -> list[Fault] | None:
        if not self._undoable:
            return []
        from pkgbatch.features.history.keeping import VersionKeeper  # Few runs need it.

        self._keeper = self._keeper or VersionKeeper(host, self._numbered, self.old.archives)
        return self._keeper.keep(self.old.outgoing(host, changeset), surveyor, changeset)

    def _numbered(self) -> int:
        if self.number is None:
            self._write(self._report(), [], finished=False)
        if self.number is None:
            raise OSError("the run cannot be recorded")
        return self.number

    def before_commit(self, host: Host, changeset: Changeset) -> None:
        self.old.before_commit(host, changeset)
        self._database = before = host.database
        outcome = changeset.solution.outcome
        self.moves(before, outcome)
        self._note_modules(before, changeset.solution.modules)
        has_groups = any(want.kind == "group" for want in all_wants(changeset.targets))
        if has_groups:
            self._watch_groups(host)
        if self._active:
            # When a metapackage or a group goes, packages that stay may get another mark.
            candidates = before.packages if host.family == "apt" or has_groups else outcome
            self._watched = [key for key in candidates if before.entry(key).present]
            self._automatic = set(host.automatic(self._watched))
            self._marks(before, outcome.keys() & self._watched, self._automatic, self._automatic)
        self._save()

    def after_commit(self, host: Host, changeset: Changeset, number: int | None, log: str) -> None:
        self.old.after_commit(host, changeset)
        if not self._active:
            return
        before, after = self._database, host.database
        modules = {*before.modules, *after.modules, *changeset.solution.modules}
        self._note_modules(before, {name: after.module(name) for name in modules})
        self._note_groups(host)
        moved = set(changeset.solution.outcome)
        known = {*before.packages, *after.packages}
        moved.update(key for key in known if before.entry(key) != after.entry(key))
        self.moves(before, {key: after.entry(key) for key in moved})
        # Undo needs these marks to tell whether anybody has asked for a package since.
        present = {key for key in moved.union(self._watched) if after.entry(key).present}
        now = set(host.automatic(sorted(present)))
        # The earlier mark of a package that moved unforeseen may not have been read.
        unknown = {key for key in moved if before.entry(key).present}.difference(self._watched)
        self._marks(before, moved.union(now ^ self._automatic) - unknown, self._automatic, now)
        if number and log:
            self._output[number] = log
            while sum(map(len, self._output.values())) > _MAX_OUTPUT:
                del self._output[min(self._output)]

    def before_marking(self, host: Host, keys: Sequence[str], *, automatic: bool) -> None:
        was, now = ((), keys) if automatic else (keys, ())
        self._marks(host.database, keys, was, now)

    @contextmanager
    def holding(self, host: Host, holds: Mapping[str, bool]) -> Iterator[None]:
        before = host.database
        self.moves(before, {k: before.entry(k)._replace(held=held) for k, held in holds.items()})
        with self.watching_locks(host, list(holds)):
            yield

    @contextmanager
    def watching_locks(self, host: Host, keys: Sequence[str]) -> Iterator[None]:
        """Notes the version locks of these packages before and after a change to them."""
        watched = keys if self._active else ()
        was = host.version_locks(watched)
        yield
        for key, now in host.version_locks(watched).items():
            self._note(key, {"version_locks": list(was[key])}, {"version_locks": list(now)})

    @contextmanager
    def setting_modules(self, host: Host, settings: Mapping[str, ModuleSetting]) -> Iterator[None]:
        before = host.database
        self._note_modules(before, settings)
        self._save()
        try:
            yield
        finally:
            self._note_modules(before, {name: host.database.module(name) for name in settings})

    @contextmanager
    def setting_groups(self, host: Host) -> Iterator[None]:
        self._watch_groups(host)
        try:
            yield
        finally:
            self._note_groups(host)

    def _note_modules(self, before: Database, after: Mapping[str, ModuleSetting]) -> None:
        for name, setting in after.items():
            first, _ = self._modules.get(name, (before.module(name), None))
            self._modules[name] = first, setting

    @property
    def _changed_modules(self) -> list[tuple[str, tuple[ModuleSetting, ModuleSetting]]]:
        return sorted((name, pair) for name, pair in self._modules.items() if pair[0] != pair[1])

    def _watch_groups(self, host: Host) -> None:
        self._earlier_groups = host.groups() if self._active else None

    def _note_groups(self, host: Host) -> None:
        earlier, self._earlier_groups = self._earlier_groups, None
        if earlier is None:
            return
        with suppress(ProviderError):  # The results of the transaction matter more.
            for group in earlier ^ host.groups():
                if self._groups.pop(group, None) is None:
                    self._groups[group] = group not in earlier

    def moves(self, before: Database, after: Mapping[str, Entry]) -> None:
        """Notes what is about to happen to these packages, or what has."""
        for key, entry in after.items():
            self._note(key, _snapshot(before.entry(key)), _snapshot(entry))

    def close(self) -> None:
        if self._keeper:
            self._keeper.close(self.old.gone)
        self._save(finished=True)
        self.stop()

    @property
    def has_changes(self) -> bool:
        others = self.number is not None or self._changed_modules or self._groups
        return bool(others) or any(map(self._has_changed, self._after))

    def stop(self) -> None:
        self._active = self._may_write = False

    def _marks(
        self, database: Database, keys: Iterable[str], was: Collection[str], now: Collection[str]
    ) -> None:
        """`was` and `now` are the automatic packages."""
        for key in keys:
            if key not in self._before:
                self.moves(database, {key: database.entry(key)})
            before = {"automatic": key in was} if self._before[key]["versions"] else {}
            self._note(key, before, {"automatic": key in now})

    def _save(self, *, finished: bool = False) -> None:
        """A run that has no record must still keep a bare `undo` from taking an older one."""
        if not self._may_write:
            return
        report = self._report()
        changed = [key for key in self._after if self._has_changed(key)]
        if self._active and (self.has_changes or not report.ok or report.transactions):
            self._write(report, changed, finished)
        if self.number is None and (self.has_changes or report.changed or not report.ok):
            run_files.note_gap()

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
        return key in self.old.purged or any(after[name] != before[name] for name in before)

    def _locked_files(self) -> Iterator[dict[str, str]]:
        """Yields what the lock says of each build that the run has installed."""
        for key, version, _, repository, checksum, _ in self._locked:
            before, after = (
                s.get(key, {}).get("versions", ()) for s in (self._before, self._after)
            )
            if version in after and version not in before:
                yield {
                    "name": key,
                    "version": version,
                    "repository": repository,
                    "checksum": checksum,
                }

    def _text(self, number: int, report: Report, keys: list[str], finished: bool) -> str:
        packages = {
            key: {
                "before": self._before[key],
                "after": self._after[key],
                "purged": key in self.old.purged,
            }
            for key in sorted(keys)
        }
        run = {
            "format": 1,
            "id": number,
            "program": os.path.basename(sys.argv[0]),  # Its arguments may hold secrets.
            "finished": finished,
            "undoes": self._undoes,
            "packages": packages,
            "modules": {
                name: {"before": _module_snapshot(before), "after": _module_snapshot(after)}
                for name, (before, after) in self._changed_modules
            },
            "groups": dict(sorted(self._groups.items())),
            "locked": list(self._locked_files()),
            "archives": str(self.old.archives.path) if self.old.archives else None,
            "repacked": sorted(b.key for b in self._keeper.repacked) if self._keeper else [],
            "output": {key: self._context.redact(text) for key, text in self._output.items()},
            "report": {**report.model_dump(mode="json"), "run": number},
        }
        return json.dumps(run) + "\n"


def _snapshot(entry: Entry) -> dict[str, Any]:
    return {"versions": list(entry.versions if entry.present else ()), "held": entry.held}


def _module_snapshot(setting: ModuleSetting) -> dict[str, Any]:
    stream = setting.stream or None
    return {"stream": stream, "profiles": list(setting.profiles), "disabled": setting.disabled}
