"""This module runs the transaction that one state leads, and that later states may join."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pkgbatch.footprints import Share
from pkgbatch.integrations.salt.ordering.admission import Admission, waiting_states
from pkgbatch.integrations.salt.ordering.gathering import Gathering, Member
from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.ordering.work import PackageWork, Results
from pkgbatch.integrations.salt.running import downloading_ahead, pending
from pkgbatch.integrations.salt.running.package_lists import PackageLists
from pkgbatch.integrations.salt.running.probe import StateProbe, policy_of
from pkgbatch.integrations.salt.running.salt_session import is_final
from pkgbatch.integrations.salt.running.state_run import StateRun
from pkgbatch.integrations.salt.running.stock import Stock

if TYPE_CHECKING:
    from pkgbatch import PackageResult

_DOWNLOAD_LIMIT = 4 * 2**20
"""To wait for more would cost more than the transaction that it might save."""

_log = logging.getLogger(__name__)


class SharedTransaction:
    def __init__(self, run: StateRun, leader: Chunk, stock: Stock, finished: Results) -> None:
        self._run, self._leader, self._stock, self._finished = run, leader, stock, finished
        self._policy = policy_of(run.compiler, run.settings, str(stock.module.family))
        self._before = PackageLists.read(stock.functions)
        self._admitted: set[str] = set()

    def install(self, work: PackageWork) -> PackageResult | None:
        """Returns the leader's result, unless the session does not take its state."""
        run, leader = self._run, self._leader
        later = [
            chunk
            for chunk in run.lowstate.still_to_run(self._finished)
            if chunk.tag != leader.tag and chunk.tag not in run.early
            if not run.pending.failure(chunk.tag, self._before)  # A killed run has tried it.
        ]
        probe = StateProbe(run.compiler, self._stock, run.idle)
        gathering = Gathering(self._policy, self._finished, probe)
        barrier = gathering.gather(leader, work, () if run.compiler.opts.get("failhard") else later)
        members = gathering.members
        unread = [chunk for chunk in waiting_states(members) if chunk.tag not in run.footprints]
        run.footprints.update(run.session.footprints(self._downloads(unread)))

        self._admission = Admission(self._policy, members, run.footprints)
        rest = self._downloads(
            downloading_ahead.unconditional(c for c in later if c not in members)
        )
        wants_few = self._policy.aggregates(leader) or run.settings.order == "graph"
        limit = None if wants_few else _DOWNLOAD_LIMIT
        results = run.session.install(map(_state_of, members.values()), rest, self._admit, limit)
        ending = self._admission.barrier or barrier or "no more may join"
        together = sum(result.transaction is not None for result in results.values())
        _log.info("pkgbatch ran %d of %d states together; %s", together, len(members), ending)
        self._note(results)
        return results.get(leader.tag)

    def _admit(self, shares: Sequence[Share]) -> int:
        count = self._admission.count(shares)
        early = [share for share in shares if share.id != self._leader.tag]
        if early and count == len(shares):
            try:
                self._run.pending.expect(self._before, {s.id: s.packages for s in shares})
            except OSError as error:  # A change that a kill could lose is not made early.
                _log.warning("pkgbatch is not batching: %s: %s", pending.PATH, error.strerror)
                return len(shares) - len(early)
            self._admitted.update(share.id for share in shares)
        return count

    def _note(self, results: Mapping[str, PackageResult]) -> None:
        run, leader = self._run, self._leader.tag
        for cached in ("pkg.list_pkgs", "pkg._avail"):
            self._stock.namespace["__context__"].pop(cached, None)
        failures = {tag: result.comment for tag, result in results.items() if is_final(result)}
        if self._admitted:
            run.pending.settle(PackageLists.read(self._stock.functions), self._admitted, failures)
            run.pending.reveal(leader)
            run.pending.due = {*run.pending.due, *self._admitted}
        succeeded = [tag for tag, result in results.items() if result.ok]
        # For each later state, apt-get tries a failed script again, and stock Salt reports that.
        if failures and self._policy.family == "apt":
            before_it = list(results)[: list(results).index(list(failures)[-1])]
            succeeded = [tag for tag in succeeded if tag in before_it]
        run.early.update({tag: tag in succeeded for tag in {*self._admitted, *results} - {leader}})
        for result in (r for r in results.values() if not r.ok and r.id not in failures):
            _log.info("pkgbatch leaves %s to stock Salt: %s", result.id, result.comment)

    def _downloads(self, chunks: Sequence[Chunk]) -> Iterator[dict[str, Any]]:
        return downloading_ahead.states_for(self._run, chunks, self._policy.family)


def _state_of(member: Member) -> dict[str, Any]:
    """Stock Salt removes whatever is in the way. That must not happen ahead of another state."""
    return {**member.work.state, "allow_remove": member.in_place}
