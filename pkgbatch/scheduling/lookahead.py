"""This module chooses which options to run next, when states with different ones are ready.

This is the shortest common supersequence of the graph's paths, which is NP-hard, so a beam
search stands in for the exact answer.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pkgbatch.plan.graph import Graph
from pkgbatch.protocol.records import Options

BEAM_WIDTH = 16
_JOINS_ANY = -1


class _Position(NamedTuple):
    progress: int
    ready: frozenset[int]
    waits: dict[int, int]
    """This counts the unfinished requisites of the states that the search has touched."""
    route: tuple[int, ...]


class Lookahead:
    def __init__(self, graph: Graph, keys: Mapping[int, Options | None], waits: list[int]) -> None:
        """`keys` has the states that need a batch, where None joins any. The rest are free."""
        self._after = graph.after
        self._waits = waits
        self._keys = [key for key in dict.fromkeys(keys.values()) if key is not None]
        numbers = {key: number for number, key in enumerate(self._keys)}
        self._key = {
            node: _JOINS_ANY if key is None else numbers[key] for node, key in keys.items()
        }
        # Finishing a state is worth more the longer the chain that waits for it.
        depth = [0] * len(graph.states)
        for node in reversed(graph.order):
            depth[node] = (node in keys) + max((depth[n] for n in graph.after[node]), default=0)
        self._worth = [chain * chain for chain in depth]

    def route(self, ready: Iterable[int]) -> list[Options | None]:
        beam = [_Position(0, frozenset(ready), {}, ())]
        while beam[0].ready:
            reached: dict[frozenset[int], _Position] = {}
            for position in beam:
                for key in self._choices(position):
                    following = self._run(position, key)
                    reached.setdefault(following.ready, following)
            beam = sorted(reached.values(), key=lambda p: -p.progress)[:BEAM_WIDTH]
        return [None if key == _JOINS_ANY else self._keys[key] for key in beam[0].route]

    def _choices(self, position: _Position) -> list[int]:
        """Returns as many of the ready states' keys as the beam keeps, the best first."""
        promise: dict[int, int] = {}
        for node in sorted(position.ready):
            promise[self._key[node]] = promise.get(self._key[node], 0) + self._worth[node]
        promise.pop(_JOINS_ANY, None)
        return sorted(promise, key=lambda key: -promise[key])[:BEAM_WIDTH] or [_JOINS_ANY]

    def _run(self, position: _Position, key: int) -> _Position:
        done = [node for node in position.ready if self._key[node] in (key, _JOINS_ANY)]
        progress = position.progress + sum(self._worth[node] for node in done)
        ready = set(position.ready).difference(done)
        waits = dict(position.waits)
        for node in done:
            for follower in self._after[node]:
                left = waits.pop(follower, self._waits[follower]) - 1
                if left:
                    waits[follower] = left
                elif follower in self._key:
                    ready.add(follower)
                else:
                    done.append(follower)
        return _Position(progress, frozenset(ready), waits, (*position.route, key))
