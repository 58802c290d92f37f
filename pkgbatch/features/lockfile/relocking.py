"""`lock` runs under this policy, which keeps to the previous lock and follows the solver."""

from __future__ import annotations

from collections.abc import Collection

from pkgbatch.engine.hooks import Supply
from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.values import Changeset, Failure, Outcome, Outcomes, Request
from pkgbatch.features.lockfile.lock_contents import LockContents
from pkgbatch.features.lockfile.lock_format import Lock
from pkgbatch.features.lockfile.lock_policies import LockItem, PreferLocked, items_of
from pkgbatch.providers import Want

_SOLVERS_REASONS = ("not_found", "excluded", "unsolvable", "conflict", "would_remove", "held")


class Collector(PreferLocked):
    def __init__(
        self, host: Host, previous: Lock, dropped: Collection[str], contents: LockContents
    ) -> None:
        """`dropped` has the packages whose locked versions were in the way of an earlier try."""
        kept = tuple(package for package in previous.packages if package.name not in dropped)
        super().__init__(host, previous.model_copy(update={"packages": kept}))
        self.is_planned = True
        """This is false once the states that run are no longer the plan's own."""
        self._dropped = dropped
        self.contents = contents
        self._failed: dict[Request, Outcome] = {}

    def begin(self) -> None:
        """Where this host is ahead of the previous lock, its own version comes first."""
        host = self._host
        self.contents.begin()
        for key, locked in self._by_key.items():
            entry = host.database.entry(key)
            newest = self._versions(key)[-1]
            if entry.present and entry.versions[-1] not in locked:
                version = entry.versions[-1]
                if host.is_older(newest, version):
                    update = {"version": version, "checksum": None}
                    locked[version] = locked[newest].model_copy(update=update)
        self._prefer([p for each in self._by_key.values() for p in each.values()])

    def supply(self) -> Supply:
        archiver = self.contents.archiver
        return archiver.supply() if archiver else Supply()

    def constrain(self, request: Request) -> Request:
        if not self.is_planned:
            return request
        for item in items_of(request, self._host.family):
            self.contents.expect(item)
        return super().constrain(request)

    def _exact(self, item: LockItem) -> list[Want]:
        wants = super()._exact(item)
        if item.want.kind == "upgrade" and self._keys(item):
            # An upgrade has no locked version for these any more, so it takes the newest.
            wants += [
                Want("name", key, "latest", keeps_mark=True)
                for key in sorted(self._dropped)
                if self._host.database.entry(key).present and not self._why_skipped(item.want, key)
            ]
        return wants

    def violations(self, transaction: OpenTransaction, changeset: Changeset) -> dict[str, Failure]:
        """No old version of the previous lock may take an installed dependency back with it."""
        self.contents.offered(transaction.incoming(changeset))
        host = self._host
        solution = changeset.solution
        found = {}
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
            self.contents.moved(outcome, is_planned=self.is_planned)
            if outcome.failure:
                self._failed[request] = outcome
        for request, outcome in outcomes.items():
            for item, standing in outcome.judged.items():
                if standing.verdict == "met" and item in self._origins:
                    self.contents.met(self._origins[item], request.state, standing)
        return {}

    def in_the_way(self) -> set[str]:
        """Returns the locked packages that the solver blames, unless a state failed otherwise."""
        blamed: set[str] = set()
        for outcome in self._failed.values():
            if not outcome.failure or outcome.failure.reason not in _SOLVERS_REASONS:
                return set()
            standings = outcome.judged.items()
            lacking = (i.want.target for i, s in standings if s.verdict in ("unknown", "refused"))
            named = self._by_key.keys() & {*outcome.failure.packages, *lacking}
            # If it names no pin, what it has refused is the state's own locked packages.
            unmet = (key for _, s in standings if s.verdict == "unmet" for key in s.packages)
            blamed |= named or self._by_key.keys() & set(unmet)
        return blamed
