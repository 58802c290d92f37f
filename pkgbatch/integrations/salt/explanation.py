"""`explain` plays a run through on paper, as if every state had work to do and succeeded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

from pkgbatch.footprints import Footprint, Share
from pkgbatch.integrations.salt.ordering import pkg_options
from pkgbatch.integrations.salt.ordering.admission import Admission
from pkgbatch.integrations.salt.ordering.gathering import Barrier, Gathering
from pkgbatch.integrations.salt.ordering.lowstate import Chunk, Low, Lowstate
from pkgbatch.integrations.salt.ordering.minion_policy import MinionPolicy
from pkgbatch.integrations.salt.ordering.waves import in_waves
from pkgbatch.integrations.salt.ordering.work import PackageWork
from pkgbatch.text import counted


class Minion(NamedTuple):
    policy: MinionPolicy
    failhard: bool = False
    is_skipped: Callable[[Chunk], bool] = lambda _: False
    read_footprints: Callable[[Sequence[Chunk]], Mapping[str, Footprint]] = lambda _: {}
    """Returns, by tag, what the archives that are on the host show of these states."""


class _PlayedBatch(NamedTuple):
    members: Sequence[Chunk]
    barrier: Barrier | None = None
    """This is what kept the next package state out."""
    stock: str | None = None


def explain(lows: Iterable[Low], minion: Minion) -> dict[str, Any]:
    lowstate, policy = Lowstate(lows), minion.policy
    waves = policy.settings.order == "graph" and not minion.failhard
    chunks = in_waves(lowstate, policy) if waves else list(lowstate.still_to_run(()))
    running = [c for c in chunks if pkg_options.is_package_state(c) and not minion.is_skipped(c)]
    batched = [chunk for chunk in running if not pkg_options.why_stock(chunk, policy.family)]
    footprints = minion.read_footprints(batched)
    player = _Player(chunks, set(running), footprints, failhard=minion.failhard)
    batches = player.play(policy)
    return {
        "order": policy.settings.order,
        "transactions": len(batches),
        "without_pkgbatch": len(running),
        **_evidence(batched, footprints),
        **_unused(policy, chunks),
        "barriers": sorted(_barriers(player, policy, batches), key=lambda b: -b["costs"]),
        "batches": list(map(_describe, range(len(batches)), [None, *batches], batches)),
    }


def _evidence(chunks: Sequence[Chunk], footprints: Mapping[str, Footprint]) -> dict[str, Any]:
    def is_read(chunk: Chunk) -> bool:
        footprint = footprints.get(chunk.tag)
        moves = footprint and (footprint.packages or pkg_options.removes(chunk))
        return bool(footprint and moves and not footprint.doubt)

    if not (unread := [chunk.label for chunk in chunks if not is_read(chunk)]):
        return {"evidence": "every archive was read"}
    verdict = (
        f"best case: the archives of {counted(len(unread), 'state')} were not read, because they "
        "are not downloaded, not found or installed already; a real run may need more transactions"
    )
    return {"evidence": verdict, "unread": unread}


def _unused(policy: MinionPolicy, chunks: Sequence[Chunk]) -> dict[str, Any]:
    """Names the entries of `harmless` that match no state, since they may be mistyped."""
    alone = (policy.settings._replace(harmless=[entry]) for entry in policy.settings.harmless)
    unused = [s.harmless[0] for s in alone if not any(map(s.vouches_for, chunks))]
    return {"harmless_without_a_state": unused} if unused else {}


class _Player:
    """Plays the states through. It also stands in for the probe that asks a real state."""

    def __init__(
        self,
        chunks: Sequence[Chunk],
        running: set[Chunk],
        footprints: Mapping[str, Footprint],
        *,
        failhard: bool,
    ) -> None:
        self.chunks, self._running, self._failhard = chunks, running, failhard
        self._footprints = {c.tag: footprints.get(c.tag) or Footprint() for c in running}

    def is_skipped(self, chunk: Chunk) -> bool:
        return pkg_options.is_package_state(chunk) and chunk not in self._running

    def work_of(self, chunk: Chunk, *, refreshed: bool = False) -> PackageWork:
        refresh = chunk.low.get("refresh", self._refresh_is_due and not refreshed)
        return PackageWork(
            pkg_options.packages(chunk), bool(refresh) and not pkg_options.removes(chunk)
        )

    def play(self, policy: MinionPolicy) -> list[_PlayedBatch]:
        self._refresh_is_due = True
        batches: list[_PlayedBatch] = []
        finished: dict[str, dict[str, Any]] = {}
        done: set[Chunk] = set()
        for place, chunk in enumerate(self.chunks):
            if chunk in self._running and chunk not in done:
                later = (other for other in self.chunks[place + 1 :] if other not in done)
                batches.append(self._batch(chunk, later, Gathering(policy, finished, self), policy))
                done.update(batches[-1].members)
            finished[chunk.tag] = {"result": True}
        return batches

    def _batch(
        self, leader: Chunk, later: Iterable[Chunk], gathering: Gathering, policy: MinionPolicy
    ) -> _PlayedBatch:
        if stock := pkg_options.why_stock(leader, policy.family):
            return _PlayedBatch([leader], Barrier(leader, "runs through stock Salt"), stock)
        if self._failhard:
            return _PlayedBatch([leader], Barrier(leader, "runs with failhard on"))
        work = self.work_of(leader)
        self._refresh_is_due &= not work.refresh
        barrier = gathering.gather(leader, work, later)
        members = list(gathering.members)
        admission = Admission(policy, gathering.members, self._footprints, best_case=True)
        count = admission.count([self._share(chunk.tag) for chunk in members])
        return _PlayedBatch(members[:count], admission.barrier or barrier)

    def _share(self, tag: str) -> Share:
        return Share(tag, (), lambda: self._footprints[tag])


def _describe(place: int, previous: _PlayedBatch | None, batch: _PlayedBatch) -> dict[str, Any]:
    described: dict[str, Any] = {"number": place + 1, "states": [c.label for c in batch.members]}
    if batch.stock:
        described["stock"] = batch.stock
    elif previous and previous.barrier:
        described["split"] = str(previous.barrier)
    return described


def _barriers(
    player: _Player, policy: MinionPolicy, batches: Sequence[_PlayedBatch]
) -> Iterator[dict[str, Any]]:
    """Yields each barrier, with the transactions that would go if its `add` entries were set."""

    def vouching(entries: Sequence[dict[str, str]]) -> list[_PlayedBatch]:
        bolder = copy(policy)
        bolder.settings = policy.settings._replace(harmless=[*policy.settings.harmless, *entries])
        return player.play(bolder)

    by_kind: dict[str, list[Barrier]] = defaultdict(list)
    fixed: dict[str, list[str]] = defaultdict(list)
    for place in range(len(batches) - 1):
        # One barrier often hides the next, so they are lifted until the next batch can join.
        found: list[Barrier] = []
        played, following = batches, batches[place + 1].members[0]
        while following not in played[place].members and _may_vouch(played[place].barrier, found):
            found += filter(None, [played[place].barrier])
            played = vouching(_by_id(found))
        if following in played[place].members:
            yield _entry(len(batches) - len(played), found, _by_id(found))
            for barrier in found:
                by_kind[barrier.chunk.function].append(barrier)
        elif barrier_left := played[place].barrier:
            fixed[barrier_left.reason].append(str(barrier_left))

    for function, found in by_kind.items():
        entries = [{"kind": function}]
        covers = (policy.why_manager(c) for c in player.chunks if c.function == function)
        if not any(covers) and (costs := len(batches) - len(vouching(entries))) > 1:
            yield _entry(costs, found, entries)
    for states in fixed.values():
        yield {"costs": len(states), "states": states}


def _may_vouch(barrier: Barrier | None, found: Sequence[Barrier]) -> bool:
    return barrier is not None and barrier.vouchable and barrier not in found


def _by_id(barriers: Iterable[Barrier]) -> list[dict[str, str]]:
    return [{"id": name} for name in dict.fromkeys(str(b.chunk.low["__id__"]) for b in barriers)]


def _entry(costs: int, found: Iterable[Barrier], add: object) -> dict[str, Any]:
    return {"costs": costs, "states": list(map(str, found)), "add": add}
