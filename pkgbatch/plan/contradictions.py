"""Finds states that want opposite things of one package, where no requisite orders the two."""

from __future__ import annotations

import fnmatch
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pkgbatch.plan.constraints import Constraint, can_exclude_newest
from pkgbatch.plan.graph import Graph
from pkgbatch.protocol.names import is_pattern

MAX_VERSIONS = 100
"""A plan may ask for this many versions of one package, as each is compared with every other."""

Disjoint = Callable[[Constraint, Constraint], bool]


class _Demand(NamedTuple):
    ensure: str
    constraint: Constraint
    hold: bool | None
    arch: str | None


class Mention(NamedTuple):
    """A mention locates an item by its state's position in the graph, and its index there."""

    node: int
    item: int


def contradictions(graph: Graph, family: str, disjoint: Disjoint) -> Iterator[list[Mention]]:
    """Yields pairs of contradicting items, the earlier first, and at most one for each item."""
    contested = _contested(graph, family)
    if not contested:
        return
    # A set of contested states is an integer with a bit for each. Each demand seen has its set.
    nodes = list(contested)
    bits = {node: place for place, node in enumerate(nodes)}
    seen: dict[str, dict[_Demand, int]] = defaultdict(dict)
    for node, ancestors in _ancestry(graph, bits):
        for name, demand, item in contested.get(node, ()):
            for rival, makers in seen[name].items():
                unordered = makers & ~ancestors
                if unordered and _opposed(demand, rival, disjoint):
                    other = nodes[unordered.bit_length() - 1]
                    index = next(i for n, d, i in contested[other] if (n, d) == (name, rival))
                    yield sorted([Mention(other, index), Mention(node, item)])
                    break
            seen[name][demand] = seen[name].get(demand, 0) | 1 << bits[node]


def _contested(graph: Graph, family: str) -> dict[int, list[tuple[str, _Demand, int]]]:
    """Maps a state to its demands, for each package of which the plan asks different things."""
    mentions = defaultdict(list)
    for node, state in graph.packages.items():
        for index, item in enumerate(state.packages):
            name, constraint = item.constraint_on(family)
            if name:
                ensure = "removed" if state.removes else state.ensure
                demand = _Demand(ensure, constraint, state.hold, item.arch)
                mentions[name].append((node, demand, index))
    # A purge by pattern deletes settings, so its contradictions must be found before it runs.
    for pattern in list(filter(is_pattern, mentions)):
        purges = [m for m in mentions[pattern] if graph.packages[m[0]].ensure == "purged"]
        if purges:
            for name in set(fnmatch.filter(mentions, pattern)) - {pattern}:
                mentions[name] += purges
    contested = defaultdict(list)
    for name, group in mentions.items():
        if len(group) > 1 and _worth_comparing({demand for _, demand, _ in group}):
            for node, demand, index in group:
                contested[node].append((name, demand, index))
    return contested


def _worth_comparing(demands: set[_Demand]) -> bool:
    """Returns False if the demands are all equal, or if the plan is over `MAX_VERSIONS` anyway."""
    return len(demands) > 1 and len({d.constraint for d in demands if d.constraint}) <= MAX_VERSIONS


def _ancestry(graph: Graph, bits: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Yields each state in requisite order, with the bits of itself and all that it waits for."""
    inherited: dict[int, int] = {}
    for node in graph.order:
        ancestors = inherited.pop(node, 0) | (1 << bits[node] if node in bits else 0)
        yield node, ancestors
        for follower in graph.after[node]:
            inherited[follower] = inherited.get(follower, 0) | ancestors


def _opposed(one: _Demand, other: _Demand, disjoint: Disjoint) -> bool:
    if one.ensure == "removed":
        one, other = other, one
    if one.ensure == "removed":
        return False
    if one.arch != other.arch and not (other.ensure == "removed" and other.arch is None):
        return False
    if other.ensure == "removed":
        return not other.constraint or one.constraint == other.constraint
    if {one.hold, other.hold} == {True, False}:
        return True
    for latest, limited in ((one, other), (other, one)):
        wants_newest = latest.ensure == "latest" and not can_exclude_newest(latest.constraint)
        if wants_newest and can_exclude_newest(limited.constraint):
            return True
    return bool(one.constraint and other.constraint) and disjoint(one.constraint, other.constraint)
