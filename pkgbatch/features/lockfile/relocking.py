"""The rules of `lock`'s dry run: it keeps to the previous lock, and notes what the solver does."""

from __future__ import annotations

from collections.abc import Collection

from pkgbatch.engine.host.host import Host, Transaction
from pkgbatch.engine.values.changeset import Changeset
from pkgbatch.engine.values.failure import Failure
from pkgbatch.engine.values.outcome import Outcome, Outcomes
from pkgbatch.engine.values.request import Request
from pkgbatch.features.lockfile.lock_contents import Contents
from pkgbatch.features.lockfile.lock_format import Lock
from pkgbatch.features.lockfile.lock_policies import Item, PreferLocked, items_of
from pkgbatch.providers import Want

_SOLVERS_REASONS = ("not_found", "excluded", "unsolvable", "conflict", "would_remove", "held")


class Collector(PreferLocked):
    def __init__(
        self, host: Host, previous: Lock, dropped: Collection[str], contents: Contents
    ) -> None:
        """`dropped` has the packages whose locked versions were in the way of an earlier try."""
        kept = tuple(package for package in previous.packages if package.name not in dropped)
        super().__init__(host, previous.model_copy(update={"packages": kept}))
        self.is_planned = True
        """False once the states that run are no longer the plan's own."""
        self._dropped = dropped
        self._contents = contents
        self._items: dict[tuple[str, Want], list[Item]] = {}
        """For each want of each state, the items that it stands for."""
        self._failed: dict[Request, Outcome] = {}

    def begin(self) -> None:
        """Where this host is ahead of the previous lock, its own version comes first."""
        host = self._host
        self._contents.begin()
        for key, locked in self._by_key.items():
            entry, newest = host.database.entry(key), self._versions(key)[-1]
            if entry.present and entry.versions[-1] not in locked:
                version = entry.versions[-1]
                if host.is_older(newest, version):
                    update = {"version": version, "checksum": None}
                    locked[version] = locked[newest].model_copy(update=update)
        host.builds.prefer([p for each in self._by_key.values() for p in each.values()])

    def constrain(self, request: Request) -> Request:
        if not self.is_planned:
            return request
        for item in items_of(request, self._host.family):
            self._contents.expect(item)
            for want in self._exact(item):
                self._items.setdefault((request.state.id, want), []).append(item)
        return super().constrain(request)

    def _exact(self, item: Item) -> list[Want]:
        wants = super()._exact(item)
        if item.want.kind == "upgrade" and self._keys(item):
            # An upgrade has no locked version for these any more, so it takes the newest.
            wants += [
                Want("name", key, "latest", keeps_mark=True)
                for key in sorted(self._dropped)
                if self._host.database.entry(key).present and not self._why_skipped(item.want, key)
            ]
        return wants

    def violations(self, transaction: Transaction, changeset: Changeset) -> dict[str, Failure]:
        """No old version of the previous lock may take an installed dependency back with it."""
        self._contents.offered(transaction.incoming(changeset))
        host, solution, found = self._host, changeset.solution, {}
        for key, after in solution.outcome.items():
            before = host.database.entry(key)
            if key in changeset.askers or not (before.present and after.present):
                continue
            askers = [k for k, needs in solution.requires.items() if key in needs]
            pinned = tuple(asker for asker in askers if asker in self._by_key)
            if pinned and host.is_older(after.versions[-1], before.versions[-1]):
                found[key] = Failure("conflict", f"{pinned[0]} needs an older {key}", pinned)
        return found

    def finished(self, outcomes: Outcomes) -> Outcomes:
        for request, outcome in outcomes.items():
            self._contents.moved(outcome, is_planned=self.is_planned)
            if outcome.failure:
                self._failed[request] = outcome
        for request, outcome in outcomes.items():
            for want, standing in zip(request.wants, outcome.standings or ()):
                if standing.verdict == "met":
                    for item in self._items.get((request.state.id, want), ()):
                        self._contents.met(item, request.state, standing)
        return {}

    def in_the_way(self) -> set[str]:
        """The pinned packages that the solver blames. Nothing, if a state failed in another way."""
        blamed: set[str] = set()
        for request, outcome in self._failed.items():
            if not outcome.failure or outcome.failure.reason not in _SOLVERS_REASONS:
                return set()
            standings = list(zip(request.wants, outcome.standings or ()))
            lacking = (want.target for want, s in standings if s.verdict in ("unknown", "refused"))
            named = self._by_key.keys() & {*outcome.failure.packages, *lacking}
            # If it names no pin, what it has refused is the state's own locked packages.
            unmet = (key for _, s in standings if s.verdict == "unmet" for key in s.packages)
            blamed |= named or self._by_key.keys() & set(unmet)
        return blamed
