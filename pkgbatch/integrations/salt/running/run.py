"""One state run: what it has done early, and the transactions that its states lead."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from pkgbatch.integrations.salt.ordering import options
from pkgbatch.integrations.salt.ordering.gathering import Gathering, Member, Results, Work
from pkgbatch.integrations.salt.ordering.lowstate import Chunk, Low, Lowstate, tag_of
from pkgbatch.integrations.salt.ordering.waves import in_waves
from pkgbatch.integrations.salt.running.early import Early, Packages
from pkgbatch.integrations.salt.running.foresight import Rehearsal, is_skipped
from pkgbatch.integrations.salt.running.manager import Manager
from pkgbatch.integrations.salt.running.stock import PkgModule, Stock
from pkgbatch.integrations.salt.running.translation import to_download
from pkgbatch.integrations.salt.settings import Settings

_log = logging.getLogger(__name__)


class Run:
    def __init__(self, compiler: Any, lows: Sequence[Low], settings: Settings) -> None:
        self._compiler, self._lows, self.settings = compiler, lows, settings
        self._idle: set[Chunk] = set()
        self.manager = Manager(settings)
        self.early = Early()
        self.collected: set[str] = set()
        """The tags of the states that only reported what was done for them earlier."""

    @cached_property
    def lowstate(self) -> Lowstate:
        return Lowstate(self._lows)

    def sort_into_waves(self) -> list[Low]:
        family = PkgModule.of(self._compiler.functions).family
        if not family or self._compiler.opts.get("failhard"):
            return list(self._lows)
        # 3008 lists the target of a prereq twice, and the second time is its real turn.
        latest_first = {tag_of(low): low for low in reversed(self._lows)}
        self.lowstate = Lowstate(reversed(latest_first.values()))
        chunks = in_waves(self.lowstate, family)
        self.lowstate.chunks = {chunk.tag: chunk for chunk in chunks}
        return [chunk.low for chunk in chunks]

    def lead(self, leader: Chunk, work: Work, stock: Stock, finished: Results) -> bool:
        """Run a transaction for this state and those that may join it. False if this one failed."""
        family = str(stock.module.family)
        later = [
            chunk
            for chunk in self.lowstate.still_to_run(finished)
            if chunk.tag != leader.tag and chunk.tag not in self.early.succeeded
        ]
        rehearsal = Rehearsal(self._compiler, stock, self._idle)
        gathering = Gathering(self.settings, family, finished, rehearsal)
        candidates = () if self._compiler.opts.get("failhard") else later
        barrier = gathering.gather(leader, work, candidates) or "no more may join"
        _log.info("pkgbatch gathered %d states; then %s", len(gathering.members), barrier)
        rest = [chunk for chunk in later if chunk not in gathering.members]

        before = Packages.read(stock.functions)
        states = map(_state_of, gathering.members.values())
        results = self.manager.install(states, self._downloads(rest, family))
        for cached in ("pkg.list_pkgs", "pkg._avail"):
            stock.namespace["__context__"].pop(cached, None)
        after = Packages.read(stock.functions)

        # What no result names, such as an imported rpm key, stays with the leader.
        moved = {tag: result for tag, result in results.items() if tag != leader.tag}
        changed = before.differing(after)
        owners = {key: t for t, r in moved.items() for key in (*r.changes, *r.dependencies)}
        self.early.add(before, after, {key: owners[key] for key in changed & owners.keys()})
        self.early.succeeded.update({tag: result.ok for tag, result in moved.items()})
        for result in (result for result in results.values() if not result.ok):
            _log.info("pkgbatch leaves %s to stock Salt: %s", result.id, result.comment)
        return leader.tag in results and results[leader.tag].ok

    def _downloads(self, chunks: Sequence[Chunk], family: str) -> Iterator[dict[str, Any]]:
        for chunk in chunks:
            if options.why_stock(chunk, family) or options.removes(chunk) or chunk in self._idle:
                continue
            if not chunk.low.get("sources") and not is_skipped(self._compiler, chunk):
                yield to_download(chunk, family)

    def close(self) -> None:
        self.manager.close()
        if names := ", ".join(self.early.unreported):
            _log.warning("pkgbatch changed %s for states that Salt then did not run", names)


def _state_of(member: Member) -> dict[str, Any]:
    """Stock Salt removes whatever is in the way. That must not happen ahead of another state."""
    return {**member.work.state, "allow_remove": member.in_place}
