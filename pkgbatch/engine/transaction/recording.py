"""Tells the history what a commit is about to do, and then what it did."""

from __future__ import annotations

from contextlib import suppress

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.values.changeset import Changeset
from pkgbatch.engine.values.outcome import Outcome, Outcomes
from pkgbatch.protocol.records import Transcript
from pkgbatch.providers import Database, ProviderError
from pkgbatch.text import listing


class Recording:
    """Made before the commit, so that even a killed one can be undone."""

    def __init__(self, host: Host, changeset: Changeset) -> None:
        self._host = host
        self._changeset = changeset
        self._before = before = host.database
        self._transcript = Transcript()
        outcome, recorder = changeset.solution.outcome, host.recorder
        recorder.moves(before, outcome)
        if recorder.active:
            # When a metapackage goes, apt marks packages that do not move.
            candidates = before.packages if host.family == "apt" else outcome
            self._watched = [key for key in candidates if before.entry(key).present]
            self._automatic = set(host.automatic(self._watched))
            moving = outcome.keys() & self._watched
            recorder.marks(before, moving, self._automatic, self._automatic)
        recorder.save()

    def committed(self) -> None:
        with suppress(ProviderError):
            self._transcript = self._host.transcript()

    def finish(self, after: Database, number: int | None) -> None:
        recorder, before, changeset = self._host.recorder, self._before, self._changeset
        if not recorder.active:
            return
        keys = {*before.packages, *after.packages}
        moved = {k for k in keys if before.entry(k) != after.entry(k)}.union(
            changeset.solution.outcome
        )
        recorder.moves(before, {key: after.entry(key) for key in moved})
        # Undo needs these marks to tell whether anybody has asked for a package since.
        present = {key for key in moved.union(self._watched) if after.entry(key).present}
        now = set(self._host.automatic(sorted(present)))
        # The earlier mark of a package that moved unforeseen may not have been read.
        unknown = {key for key in moved if before.entry(key).present}.difference(self._watched)
        marked = moved.union(now ^ self._automatic) - unknown
        recorder.marks(before, marked, self._automatic, now)
        for request in (r for r in changeset.targets if r.state.ensure == "purged"):
            gone = (
                k for k in changeset.packages_of(request) if after.entry(k).condition == "absent"
            )
            recorder.purges(moved.intersection(gone) if self._host.family == "apt" else ())
        if number and self._transcript.output:
            recorder.printed(number, self._transcript.output)

    def notes(self, outcomes: Outcomes) -> Outcomes:
        """Each state hears of its own packages' new configuration files."""
        found = dict(outcomes)
        for request, outcome in outcomes.items():
            keys = (*outcome.changes, *outcome.dependencies)
            if paths := [p for key in keys for p in self._transcript.set_aside.get(key, ())]:
                note = f"kept your edited configuration; the new one is in {listing(paths)}"
                found[request] = outcome.then(Outcome(notes=(note,)))
        return found
