"""Plays a run through on paper: every state succeeds, and every package state has work to do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pkgbatch.integrations.salt.ordering import hazards, options
from pkgbatch.integrations.salt.ordering.gathering import Barrier, Gathering, Work
from pkgbatch.integrations.salt.ordering.lowstate import Chunk, Low, Lowstate
from pkgbatch.integrations.salt.ordering.waves import in_waves
from pkgbatch.integrations.salt.settings import Settings


class Minion(NamedTuple):
    settings: Settings
    family: str
    failhard: bool = False
    is_skipped: Callable[[Chunk], bool] = lambda _: False


class _Batch(NamedTuple):
    members: Sequence[Chunk]
    barrier: Barrier | None = None
    """What kept the next package state out."""
    stock: str | None = None


def explain(lows: Iterable[Low], minion: Minion) -> dict[str, Any]:
    lowstate, order = Lowstate(lows), minion.settings.order
    waves = order == "graph" and not minion.failhard
    chunks = in_waves(lowstate, minion.family) if waves else list(lowstate.still_to_run(()))
    skipped = {chunk for chunk in chunks if chunk.kind == "pkg" and minion.is_skipped(chunk)}
    minion = minion._replace(is_skipped=skipped.__contains__)
    batches = _play(chunks, minion)
    return {
        "order": order,
        "transactions": len(batches),
        "without_pkgbatch": sum(len(batch.members) for batch in batches),
        "barriers": sorted(_barriers(chunks, minion, batches), key=lambda b: -b["costs"]),
        "batches": list(map(_describe, range(len(batches)), [None, *batches], batches)),
    }


class _OnPaper:
    def __init__(self, minion: Minion) -> None:
        self._minion = minion
        self.refresh_is_due = True

    def is_skipped(self, chunk: Chunk) -> bool:
        return self._minion.is_skipped(chunk)

    def work_of(self, chunk: Chunk, *, refreshed: bool = False) -> Work:
        refresh = chunk.low.get("refresh", self.refresh_is_due and not refreshed)
        return Work(options.packages(chunk), bool(refresh) and not options.removes(chunk))


def _play(chunks: Sequence[Chunk], minion: Minion) -> list[_Batch]:
    paper, batches = _OnPaper(minion), []
    finished: dict[str, dict[str, Any]] = {}
    done: set[Chunk] = set()
    for place, chunk in enumerate(chunks):
        if options.is_package_state(chunk) and chunk not in done and not paper.is_skipped(chunk):
            if stock := options.why_stock(chunk, minion.family):
                batches.append(_Batch([chunk], Barrier(chunk, "runs through stock Salt"), stock))
            elif minion.failhard:
                batches.append(_Batch([chunk], Barrier(chunk, "runs with failhard on")))
            else:
                work = paper.work_of(chunk)
                paper.refresh_is_due &= not work.refresh
                gathering = Gathering(minion.settings, minion.family, finished, paper)
                later = (other for other in chunks[place + 1 :] if other not in done)
                barrier = gathering.gather(chunk, work, later)
                batches.append(_Batch(list(gathering.members), barrier))
                done.update(gathering.members)
        finished[chunk.tag] = {"result": True}
    return batches


def _describe(place: int, previous: _Batch | None, batch: _Batch) -> dict[str, Any]:
    described: dict[str, Any] = {"number": place + 1, "states": [c.label for c in batch.members]}
    if batch.stock:
        described["stock"] = batch.stock
    elif previous and previous.barrier:
        described["split"] = str(previous.barrier)
    return described


def _barriers(
    chunks: Sequence[Chunk], minion: Minion, batches: Sequence[_Batch]
) -> Iterator[dict[str, Any]]:
    """Each with the transactions that would go if the setting had its `add` entries."""

    def vouching(entries: Sequence[dict[str, str]]) -> list[_Batch]:
        harmless = [*minion.settings.harmless, *entries]
        return _play(chunks, minion._replace(settings=minion.settings._replace(harmless=harmless)))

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
        covers = (hazards.affects_the_manager(c) for c in chunks if c.function == function)
        if not any(covers) and (costs := len(batches) - len(vouching(entries))) > 1:
            yield _entry(costs, found, entries)
    for states in fixed.values():
        yield {"costs": len(states), "states": states}


def _may_vouch(barrier: Barrier | None, found: Sequence[Barrier]) -> bool:
    if barrier is None or barrier in found:
        return False
    return barrier.vouchable and not hazards.affects_the_manager(barrier.chunk)


def _by_id(barriers: Iterable[Barrier]) -> list[dict[str, str]]:
    return [{"id": name} for name in dict.fromkeys(str(b.chunk.low["__id__"]) for b in barriers)]


def _entry(costs: int, found: Iterable[Barrier], add: object) -> dict[str, Any]:
    return {"costs": costs, "states": list(map(str, found)), "add": add}
