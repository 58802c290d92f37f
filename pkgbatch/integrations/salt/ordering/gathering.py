"""This module chooses the later package states that might join the one that Salt has called.

This goes by the states alone. Once the archives are at hand, `admission` has the last word.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pkgbatch.integrations.salt.ordering import pkg_options
from pkgbatch.integrations.salt.ordering.conditions import stops_the_run, why_not_movable
from pkgbatch.integrations.salt.ordering.effects import Unknown
from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.ordering.minion_policy import MinionPolicy
from pkgbatch.integrations.salt.ordering.work import MustWait, PackageWork, Probe, Results
from pkgbatch.text import one_line, scrub


class Barrier(NamedTuple):
    chunk: Chunk
    reason: str
    vouchable: bool = False
    """It stands only for lack of evidence, so the author may name the state as `harmless`."""

    def __str__(self) -> str:
        return f"{self.chunk.label} {one_line(scrub(self.reason))}"


class Member(NamedTuple):
    work: PackageWork
    passed: Sequence[Chunk]
    """It passes these states, which may run and which the author has not vouched for."""
    in_place: bool
    """It passes no state at all."""


class Gathering:
    def __init__(self, policy: MinionPolicy, finished: Results, probe: Probe) -> None:
        self._policy, self._finished, self._probe = policy, finished, probe
        self._passed: list[Chunk] = []
        self._unvouched: list[Chunk] = []
        self._waiting: list[Chunk] = []
        """These are the passed package states that will have transactions of their own."""
        self._unknown: Barrier | None = None
        """This is the first state that only `state_aggregate` lets a package pass."""
        self.members: dict[Chunk, Member] = {}

    def gather(self, leader: Chunk, work: PackageWork, later: Iterable[Chunk]) -> Barrier | None:
        """Returns what ended the search."""
        self._leader, self._refreshed = leader, work.refresh
        self._aggregates = self._policy.aggregates(leader)
        barriers = map(self._consider, later)
        return self._add(leader, work) or next(filter(None, barriers), None)

    def _consider(self, chunk: Chunk) -> Barrier | None:
        if chunk.explicit_order != self._leader.explicit_order:
            return Barrier(self._leader if chunk.explicit_order is None else chunk, "has an order")
        if chunk.kind != "pkg":
            return self._pass(chunk)
        if self._has_a_failed_requisite(chunk) or self._probe.is_skipped(chunk):
            return self._pass_idle(chunk)
        try:
            if reason := why_not_movable(chunk, self._policy.family) or self._why_not_ready(chunk):
                raise MustWait(reason)
            work = self._probe.work_of(chunk, refreshed=self._is_fresh(chunk))
        except MustWait as why:
            return self._pass(chunk, str(why))
        if work is None:
            return self._pass_idle(chunk)
        if reason := self._why_later(chunk, work):
            return self._pass(chunk, reason) if self._aggregates else Barrier(chunk, reason)
        return self._why_apart(chunk) or self._add(chunk, work)

    def _add(self, chunk: Chunk, work: PackageWork) -> Barrier | None:
        self.members[chunk] = Member(work, tuple(self._unvouched), in_place=not self._passed)
        reason = stops_the_run(chunk)
        if "hold" in chunk.low and pkg_options.packages(chunk).keys() - work.packages:
            reason = "holds or releases a package that is already installed"
        return Barrier(chunk, reason) if reason else None

    def _pass(self, chunk: Chunk, why_waiting: str | None = None) -> Barrier | None:
        policy = self._policy
        # Under `graph`, whatever may move has been moved by the waves.
        if policy.settings.order != "auto":
            reason = why_waiting or policy.why_manager(chunk)
            return Barrier(chunk, reason or "runs before the next package state can")
        if stops_the_run(chunk) or policy.settings.vouches_for(chunk):
            return self._pass_idle(chunk)
        if reason := policy.why_manager(chunk):
            return Barrier(chunk, why_waiting or reason)
        try:
            if why_waiting:
                self._waiting.append(chunk)
                raise Unknown(why_waiting)
            policy.effect_of(chunk)
        except Unknown as why:
            self._unknown = self._unknown or Barrier(chunk, str(why), vouchable=not why_waiting)
            if not self._aggregates:
                return self._unknown
        self._unvouched.append(chunk)
        return self._pass_idle(chunk)

    def _pass_idle(self, chunk: Chunk) -> Barrier | None:
        self._passed.append(chunk)
        reason = stops_the_run(chunk)
        return Barrier(chunk, reason) if reason else None

    def _is_fresh(self, chunk: Chunk) -> bool:
        """Says whether the leader's refresh serves it. A passed state may start the mirror."""
        asks_again = chunk.low.get("refresh") and not self._policy.aggregates(chunk)
        return self._refreshed and not (asks_again and self._unvouched)

    def _has_a_failed_requisite(self, chunk: Chunk) -> bool:
        required = (self._finished.get(t.tag, {}) for t in chunk.requisites.get("require", ()))
        return any(result.get("result") is False for result in required)

    def _why_not_ready(self, chunk: Chunk) -> str | None:
        for target in chunk.targets:
            result = self._finished.get(target.tag)
            if result is None or "proc" in result:
                return f"requires {target.label}, which has not finished"
            if result["result"] is False or result.get("skip_req"):
                return f"requires {target.label}, which did not succeed"
        return None

    def _why_later(self, chunk: Chunk, work: PackageWork) -> str | None:
        """Says why this state needs a later transaction, though the next one might not."""
        wishes = pkg_options.wishes(chunk)
        for other in self._waiting:
            if any(
                wishes.get(name, wish) != wish for name, wish in pkg_options.wishes(other).items()
            ):
                return f"wants something else of a package than {other.label}"
        if pkg_options.removes(chunk):
            passes = self._waiting or any(other.kind != "pkg" for other in self._passed)
            return "removes what an earlier state may use" if passes else None
        if work.refresh and not self._is_fresh(chunk):
            return "refreshes the metadata"
        installing = (member for member in self.members if not pkg_options.removes(member))
        if any(self._options(member) != self._options(chunk) for member in installing):
            return "has another fromrepo or install_recommends"
        return None

    def _why_apart(self, chunk: Chunk) -> Barrier | None:
        for member in self.members:
            if pkg_options.removes(chunk) and "hold" in member.low:
                return Barrier(member, "sets a hold, which bears on a later removal")
            brought_back = pkg_options.removes(member) and not pkg_options.removes(chunk)
            if brought_back and self._policy.settings.order != "graph":
                return Barrier(member, "removes what a later package may bring back")
        if chunk.low.get("sources") and self._unvouched:
            return Barrier(self._unvouched[0], "may provide a source", vouchable=True)
        return None if self._policy.aggregates(chunk) else self._unknown

    def _options(self, chunk: Chunk) -> object:
        return pkg_options.of_the_transaction(chunk, self._policy.family)
