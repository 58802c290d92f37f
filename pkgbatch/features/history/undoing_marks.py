"""This module puts back the holds, version locks and marks of a run that is undone."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.values import Failure, Outcome
from pkgbatch.features.history.recorder import HistoryRecorder
from pkgbatch.features.history.runs import Move, Run
from pkgbatch.providers import Entry
from pkgbatch.text import listing

Locks = dict[str, tuple[str, ...]]


def versions_of(entry: Entry) -> tuple[str, ...]:
    return tuple(entry.versions) if entry.present else ()


class MarksToRestore:
    """It looks at the host before the undo's transaction, which changes marks and holds itself."""

    def __init__(self, run: Run, host: Host, recorder: HistoryRecorder) -> None:
        self._host = host
        self._recorder = recorder
        self._run = run
        self._start = host.database
        present = [key for key in run.packages if self._start.entry(key).present]
        self._automatic = set(host.automatic(present))
        self._locks = self._read_locks(
            [key for key, move in run.packages.items() if move.before.version_locks is not None]
        )

    def why_not(self) -> Failure | None:
        """Whoever has asked for a package by name since the run, or locked it, relies on it."""
        number = self._run.id
        moves = self._run.packages
        wanted = [
            key
            for key in moves
            if self._has_to_move(key) and self._was_left_automatic(key) and self._is_wanted(key)
        ]
        if wanted:
            cause = f"{listing(wanted)} was a dependency after run {number}, and is wanted now"
            return Failure("drift", f"{cause}; to undo the run anyway, give it `mark: auto`")
        relocked = [
            key
            for key, locks in self._locks.items()
            if locks
            and locks not in (moves[key].before.version_locks, moves[key].after.version_locks)
        ]
        if relocked:
            cause = f"{listing(relocked)} was held anew after run {number}"
            return Failure("held", f"{cause}; release the hold to undo that run")
        return None

    def _is_wanted(self, key: str) -> bool:
        return self._start.entry(key).present and key not in self._automatic

    def _has_to_move(self, key: str) -> bool:
        move = self._run.packages[key]
        return move.changes_versions and versions_of(self._start.entry(key)) != move.before.versions

    def _was_left_automatic(self, key: str) -> bool:
        run = self._run
        if run.is_from_an_earlier_release:  # It did not read the marks after a transaction.
            move = run.packages[key]
            automatic = move.after.automatic is not False
            return automatic and any(key in state.dependencies for state in run.report.states)
        return run.finished and bool(run.packages[key].after.automatic)

    def restore(self) -> Outcome:
        """Restores those of the packages that are back, and then reads them from the host."""
        database = self._host.database
        back = {
            key: move
            for key, move in self._run.packages.items()
            if not move.changes_versions or versions_of(database.entry(key)) == move.before.versions
        }
        if len(back) < len(self._run.packages):  # The transaction failed, or never began.
            back = {key: move for key, move in back.items() if self._has_to_move(key)}
        marks = {key: self._mark(key) for key in back if database.entry(key).present}
        holds = {key: move.before.held for key, move in back.items() if self._restores_hold(move)}
        locks = {key: back[key].before.version_locks or () for key in self._locks if key in back}

        exact = {} if self._host.context.dry_run else locks  # Version locks cannot be simulated.
        if exact != self._read_locks(exact):
            self._set_locks(exact)
        self._set_holds(holds, exact)
        self._set_marks(marks)
        if cause := self._why_not_restored(marks, holds, exact):
            return Outcome(failure=Failure("error", cause))
        return self._changes(marks, holds, locks)

    def _mark(self, key: str) -> bool:
        """Tells whether it is to be automatic. A mark that the run did not change stays."""
        move = self._run.packages[key]
        untouched = move.before.automatic in (None, move.after.automatic)
        if not move.changes_versions:
            return key in self._automatic if untouched else bool(move.before.automatic)
        return bool(move.before.automatic) or (untouched and key in self._automatic)

    def _restores_hold(self, move: Move) -> bool:
        return move.before.held != move.after.held or (move.before.held and move.changes_versions)

    def _set_locks(self, locks: Locks) -> None:
        host = self._host
        host.release()
        with host.transaction() as transaction:
            before = host.database
            with self._recorder.watching_locks(host, list(locks)):
                transaction.set_version_locks(locks)
                after = host.reread()
                self._recorder.moves(before, {key: after.entry(key) for key in locks})

    def _set_holds(self, holds: Mapping[str, bool], exact: Collection[str]) -> None:
        """`exact` has the packages whose version locks are restored already."""
        due = {
            key: held
            for key, held in holds.items()
            if self._host.database.entry(key).held != held
            or (key not in exact and self._has_outdated_lock(key))
        }
        if due:
            self._host.mark([], due)

    def _has_outdated_lock(self, key: str) -> bool:
        """An rpm's lock names a version and outlasts the package. It may predate the run too."""
        move = self._run.packages[key]
        results = (state for state in self._run.report.states if state.kind == "packages")
        was_held = move.before.held or any(key in result.holds for result in results)
        return self._host.family != "apt" and move.changes_versions and was_held

    def _set_marks(self, marks: Mapping[str, bool]) -> None:
        wrong = self._wrongly_marked(marks)
        if wanted := [key for key in wrong if not marks[key]]:
            self._host.mark(wanted, {})
        if automatic := [key for key in wrong if marks[key]]:
            self._host.mark_automatic(automatic)

    def _wrongly_marked(self, marks: Mapping[str, bool]) -> list[str]:
        automatic = set(self._host.automatic(list(marks)))
        return [key for key, mark in marks.items() if mark != (key in automatic)]

    def _read_locks(self, keys: Collection[str]) -> Locks:
        found = self._host.version_locks(list(keys))
        return {key: tuple(locks) for key, locks in found.items()}

    def _why_not_restored(
        self, marks: Mapping[str, bool], holds: Mapping[str, bool], locks: Locks
    ) -> str | None:
        host = self._host
        unheld = [key for key, held in holds.items() if host.database.entry(key).held != held]
        unheld += [key for key, now in self._read_locks(locks).items() if now != locks[key]]
        if unheld:
            return f"could not restore the hold on {listing(dict.fromkeys(unheld))}"
        unmarked = self._wrongly_marked(marks)
        return f"could not restore the mark of {listing(unmarked)}" if unmarked else None

    def _changes(
        self, marks: Mapping[str, bool], holds: Mapping[str, bool], locks: Locks
    ) -> Outcome:
        start = self._start
        changed = {key: held for key, held in holds.items() if start.entry(key).held != held}
        for key, restored in locks.items():
            if bool(restored) != bool(self._locks[key]):
                changed[key] = bool(restored)
        remarked = [
            key
            for key, mark in marks.items()
            if start.entry(key).present and mark != (key in self._automatic)
        ]
        verb = self._host.context.tense("restored", "restore")
        notes = (f"{verb} the marks of {listing(remarked)}",) if remarked else ()
        return Outcome(holds=changed, notes=notes, drifted=bool(remarked))
