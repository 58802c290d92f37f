"""Under `graph`, this module puts package states side by side as soon as requisites allow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from pkgbatch.integrations.salt.ordering import pkg_options
from pkgbatch.integrations.salt.ordering.conditions import stops_the_run, why_not_movable
from pkgbatch.integrations.salt.ordering.lowstate import Chunk, Lowstate
from pkgbatch.integrations.salt.ordering.minion_policy import MinionPolicy


def in_waves(lowstate: Lowstate, policy: MinionPolicy) -> list[Chunk]:
    """Returns the new order. Any other state moves only if a package state requires it."""
    chunks = list(lowstate.still_to_run(()))
    others = (c for c in chunks if c.kind != "pkg" and not policy.settings.vouches_for(c))
    configuring = set(filter(policy.why_manager, others))
    required: set[Chunk] = set()
    for chunk in reversed(chunks):
        if chunk.kind == "pkg" or chunk in required:
            required.update(chunk.targets)
    stretches = _stretches(chunks, configuring - required)
    return [c for stretch in stretches for c in _reorder(stretch, configuring, policy.family)]


def _stretches(chunks: Sequence[Chunk], fixed: Collection[Chunk]) -> Iterator[list[Chunk]]:
    """Splits the run at an explicit `order`, a `fixed` state, and one that may stop the run."""
    stretch: list[Chunk] = []
    for chunk in chunks:
        if stretch and (
            chunk.explicit_order != stretch[-1].explicit_order
            or any(each in fixed or stops_the_run(each) for each in (chunk, stretch[-1]))
        ):
            yield stretch
            stretch = []
        stretch.append(chunk)
    yield stretch


def _reorder(chunks: Sequence[Chunk], configuring: Collection[Chunk], family: str) -> list[Chunk]:
    before = _predecessors(chunks, configuring)
    movable = {chunk for chunk in chunks if not why_not_movable(chunk, family)}
    number: dict[Chunk, int] = {}
    waves: dict[int, list[Chunk]] = defaultdict(list)
    for chunk in chunks:
        number[chunk] = max((number[p] + (p in movable) for p in before[chunk]), default=0)
        if chunk in movable:
            waves[number[chunk]].append(chunk)

    placed: dict[Chunk, None] = {}
    for chunk in chunks:
        for due in sorted(n for n in waves if chunk in movable and n <= number[chunk]):
            wave = waves.pop(due)
            needed = set(wave)
            for later in reversed(chunks):
                needed.update(before[later] if later in needed else ())
            placed.update(dict.fromkeys(c for c in chunks if c in needed and c not in movable))
            placed.update(dict.fromkeys(_by_transaction(wave, family)))
        placed[chunk] = None
    return list(placed)


def _predecessors(
    chunks: Sequence[Chunk], configuring: Collection[Chunk]
) -> dict[Chunk, list[Chunk]]:
    """Maps a state to its requisites, and to the earlier states that bear on its packages."""
    before: dict[Chunk, list[Chunk]] = {}
    wishes: dict[str, list[tuple[Chunk, object]]] = defaultdict(list)
    for chunk in chunks:
        implied = configuring if chunk.kind == "pkg" else ()
        before[chunk] = [other for other in (*chunk.targets, *implied) if other in before]
        for name, wish in pkg_options.wishes(chunk).items():
            before[chunk] += [earlier for earlier, other in wishes[name] if other != wish]
            wishes[name].append((chunk, wish))
    return before


def _by_transaction(wave: Sequence[Chunk], family: str) -> Iterator[Chunk]:
    """Puts the states with equal options side by side, so that they share a transaction."""
    groups: dict[str, list[Chunk]] = defaultdict(list)
    for chunk in wave:
        own = pkg_options.of_the_transaction(chunk, family)
        groups[str([item for item in own.items() if item[1] is not None])].append(chunk)
    return chain.from_iterable(groups.values())
