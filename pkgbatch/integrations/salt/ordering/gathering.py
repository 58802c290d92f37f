"""Chooses the later package states that may run now, beside the one that Salt has called."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from pkgbatch.integrations.salt.ordering import hazards, options
from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.settings import Settings

Results = Mapping[str, Mapping[str, Any]]


class Work(NamedTuple):
    """What stock Salt would ask of the package manager for a state."""

    packages: Collection[str]
    refresh: bool
    state: Mapping[str, Any] = {}
    """The same, as a state for a `Session`."""


class MustWait(Exception):
    """What this state would do is known only in its own place."""


class Foresight(Protocol):
    def is_skipped(self, chunk: Chunk) -> bool:
        """Whether grains or the minion's settings will keep Salt from calling it."""

    def work_of(self, chunk: Chunk, *, refreshed: bool) -> Work | None:
        """None if it has nothing to do. May raise `MustWait`."""


class Barrier(NamedTuple):
    chunk: Chunk
    reason: str
    vouchable: bool = False
    """Whether naming it in the `harmless` setting would let packages pass."""

    def __str__(self) -> str:
        return f"{self.chunk.label} {self.reason}"


class Member(NamedTuple):
    work: Work
    in_place: bool
    """It passes no state at all."""


class Gathering:
    def __init__(
        self, settings: Settings, family: str, finished: Results, foresight: Foresight
    ) -> None:
        self._settings, self._family = settings, family
        self._finished, self._foresight = finished, foresight
        self._passed: list[Chunk] = []
        self._doubtful: list[Chunk] = []
        """The passed states that are no package states, and that nobody vouches for."""
        self.members: dict[Chunk, Member] = {}

    def gather(self, leader: Chunk, work: Work, later: Iterable[Chunk]) -> Barrier | None:
        """Returns what ended the search."""
        self._leader, self._refreshed = leader, work.refresh
        barriers = map(self._consider, later)
        return self._admit(leader, work) or next(filter(None, barriers), None)

    def _consider(self, chunk: Chunk) -> Barrier | None:
        if chunk.explicit_order != self._leader.explicit_order:
            return Barrier(self._leader if chunk.explicit_order is None else chunk, "has an order")
        if chunk.kind != "pkg":
            return self._pass(chunk, hazards.may_prepare(chunk))
        if self._has_a_failed_requisite(chunk) or self._foresight.is_skipped(chunk):
            return self._pass_idle(chunk)
        try:
            if reason := why_not_movable(chunk, self._family) or self._why_not_ready(chunk):
                raise MustWait(reason)
            work = self._foresight.work_of(chunk, refreshed=self._refreshed)
        except MustWait as why:
            return self._pass(chunk, str(why))
        if work is None:
            return self._pass_idle(chunk)
        return self._why_apart(chunk, work) or self._admit(chunk, work)

    def _admit(self, chunk: Chunk, work: Work) -> Barrier | None:
        self.members[chunk] = Member(work, in_place=not self._passed)
        reason = hazards.stops_the_run(chunk)
        if self._settings.order != "graph" and hazards.adds_repository(chunk):
            reason = "may add a repository"
        if "hold" in chunk.low and options.packages(chunk).keys() - work.packages:
            reason = "holds or releases a package that is already installed"
        return Barrier(chunk, reason) if reason else None

    def _pass(self, chunk: Chunk, hazard: str | None) -> Barrier | None:
        # Under `graph`, whatever may move has been moved by the waves.
        if self._settings.order != "auto":
            return Barrier(chunk, hazard if chunk.kind == "pkg" and hazard else "comes in between")
        if not self._settings.vouches_for(chunk):
            if hazard and not hazards.stops_the_run(chunk):
                return Barrier(chunk, hazard, vouchable=True)
            self._doubtful.append(chunk)
        return self._pass_idle(chunk)

    def _pass_idle(self, chunk: Chunk) -> Barrier | None:
        self._passed.append(chunk)
        reason = hazards.stops_the_run(chunk)
        return Barrier(chunk, reason) if reason else None

    def _has_a_failed_requisite(self, chunk: Chunk) -> bool:
        results = (
            self._finished.get(target.tag, {}) for target in chunk.requisites.get("require", ())
        )
        return any(result.get("result") is False for result in results)

    def _why_not_ready(self, chunk: Chunk) -> str | None:
        for target in chunk.targets:
            result = self._finished.get(target.tag)
            if result is None or "proc" in result:
                return f"requires {target.label}, which has not finished"
            if result["result"] is False or result.get("skip_req"):
                return f"requires {target.label}, which did not succeed"
        return None

    def _why_apart(self, chunk: Chunk, work: Work) -> Barrier | None:
        passed = [earlier for earlier in self._passed if earlier.kind != "pkg"]
        if options.removes(chunk):
            for member in (member for member in self.members if "hold" in member.low):
                return Barrier(member, "sets a hold, which bears on a later removal")
            return Barrier(chunk, "removes what an earlier state may use") if passed else None
        if work.refresh and not self._refreshed:
            return Barrier(chunk, "refreshes the metadata")
        for member in self.members:
            if options.removes(member):
                if self._settings.order != "graph":
                    return Barrier(member, "removes what a later package may bring back")
            elif self._options(member) != self._options(chunk):
                return Barrier(chunk, "has another fromrepo or install_recommends")
        for earlier in self._doubtful:
            source = "may provide a source" if chunk.low.get("sources") else None
            if reason := source or hazards.is_about(earlier, chunk):
                return Barrier(earlier, reason, vouchable=True)
        return None

    def _options(self, chunk: Chunk) -> object:
        return options.of_the_transaction(chunk, self._family)


def why_not_movable(chunk: Chunk, family: str) -> str | None:
    """Why it cannot join another state's transaction, even once its requisites have finished."""
    if reason := options.why_stock(chunk, family):
        return f"runs through stock Salt: {reason}"
    if gate := hazards.open_gate(chunk):
        return f"has {gate}"
    if chunk.unresolved:
        return "has a requisite that cannot be found"
    # 3006 and 3008 judge the other requisites differently.
    return next((f"has {k}" for k in chunk.requisites if k not in ("require", "watch")), None)
