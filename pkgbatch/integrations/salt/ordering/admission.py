"""This module decides from the archives how many gathered states may share a transaction."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pkgbatch.footprints import Footprint, Share, why_order_matters
from pkgbatch.integrations.salt.ordering.evidence import why_not_passed
from pkgbatch.integrations.salt.ordering.gathering import Barrier, Member
from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.ordering.minion_policy import MinionPolicy
from pkgbatch.text import listing


def waiting_states(members: Mapping[Chunk, Member]) -> list[Chunk]:
    """Returns the package states that a member would pass, since their archives count too."""
    return [chunk for chunk in list(members.values())[-1].passed if chunk.kind == "pkg"]


class Admission:
    def __init__(
        self,
        policy: MinionPolicy,
        members: Mapping[Chunk, Member],
        waiting: Mapping[str, Footprint],
        *,
        best_case: bool = False,
    ) -> None:
        """`waiting` has the footprints of `waiting_states`, by tag.

        In the `best_case`, an archive that cannot be read is taken to be empty.
        """
        self._policy, self._waiting, self._best_case = policy, waiting, best_case
        self._leader = next(iter(members))
        self._chunks = {chunk.tag: chunk for chunk in members}
        self._passed = {chunk.tag: member.passed for chunk, member in members.items()}
        self.barrier: Barrier | None = None
        """This is what kept out the first state that was refused."""

    def count(self, shares: Sequence[Share]) -> int:
        """Returns how many of the leading states may run now."""
        for place, share in enumerate(shares):
            if barrier := next(self._barriers(share, shares[:place]), None):
                self.barrier = barrier
                return place
        return len(shares)

    def _barriers(self, share: Share, earlier: Sequence[Share]) -> Iterator[Barrier]:
        policy, chunk, passed = self._policy, self._chunks[share.id], self._passed[share.id]
        if earlier:  # The states before that one were checked when it was admitted.
            yield from self._configuration(self._chunks[earlier[-1].id], earlier[-1].footprint)
        if waiting := [other for other in passed if other.kind == "pkg"]:
            yield from self._configuration(chunk, share.footprint)
            for other in waiting:
                yield from self._configuration(other, self._waiting.get(other.tag))
        aggregates = policy.aggregates(self._leader) and policy.aggregates(chunk)
        if (earlier or passed) and not aggregates and policy.settings.order != "graph":
            yield from self._doubts(share, earlier)
            yield from self._evidence(share, earlier)

    def _configuration(self, chunk: Chunk, footprint: Footprint | None) -> Iterator[Barrier]:
        if footprint and (reason := self._policy.configuration.changed_by(footprint)):
            yield Barrier(chunk, f"changes the package manager's configuration: {reason}")
        doubt = footprint.doubt if footprint else "its packages cannot be found"
        if doubt and not self._best_case:
            yield Barrier(chunk, f"may change the package manager's configuration: {doubt}")

    def _doubts(self, share: Share, earlier: Sequence[Share]) -> Iterator[Barrier]:
        if share.footprint.doubt and not self._best_case:
            yield Barrier(self._chunks[share.id], f"must wait: {share.footprint.doubt}")
        refreshes = self._chunks[share.id].low.get("refresh")
        for previous in earlier:
            if refreshes and (reason := previous.footprint.starts_services()):
                yield Barrier(self._chunks[previous.id], f"may start the mirror: {reason}")
        if share.unread_repositories:  # A state or a script may be about to start the mirror.
            scripted = (self._chunks[s.id] for s in earlier if s.footprint.runs_a_script())
            unread = listing(filter(None, share.unread_repositories), 3) or "a repository"
            for other in (*self._passed[share.id], *scripted):
                yield Barrier(other, f"may bring back {unread}, which cannot be read")

    def _evidence(self, share: Share, earlier: Sequence[Share]) -> Iterator[Barrier]:
        policy, label = self._policy, self._chunks[share.id].label
        for other in self._passed[share.id]:
            before = [s.footprint for s in earlier if other not in self._passed[s.id]]
            if reason := why_not_passed(policy.effect_of(other), share.footprint, before):
                yield Barrier(other, reason)
        for previous in earlier:
            other = self._chunks[previous.id]
            reason = why_order_matters(previous.footprint, share.footprint)
            if reason and not policy.settings.vouches_for(other):
                yield Barrier(other, f"must come before {label}: {reason}")
