"""States that want opposite things of one package, with nothing to say which comes first."""

from __future__ import annotations

import fnmatch
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pkgbatch.plan import constraints
from pkgbatch.plan.constraints import Constraint
from pkgbatch.plan.graph import Graph
from pkgbatch.protocol.names import is_pattern

MAX_VERSIONS = 100
"""Asked of one package in one plan. Each is compared with every other."""

Disjoint = Callable[[Constraint, Constraint], bool]


class _Claim(NamedTuple):
    ensure: str
    constraint: Constraint
    hold: bool | None
    arch: str | None


class Mention(NamedTuple):
    """An item of a state's `packages`."""

    node: int
    item: int


class Contradiction(NamedTuple):
    first: Mention
    second: Mention


def contradictions(graph: Graph, family: str, disjoint: Disjoint) -> Iterator[Contradiction]:
    """At most one for each mention. The graph has no cycles."""
    contested = _contested(graph, family)
    if not contested:
        return
    # Each contested state has a bit; `seen` has the bits of those that made each claim.
    nodes = list(contested)
    bits = {node: place for place, node in enumerate(nodes)}
    seen: dict[str, dict[_Claim, int]] = defaultdict(dict)
    for node, ancestors in _ancestry(graph, bits):
        for name, claim, item in contested.get(node, ()):
            for rival, claimants in seen[name].items():
                unordered = claimants & ~ancestors
                if unordered and _opposed(claim, rival, disjoint):
                    other = nodes[unordered.bit_length() - 1]
                    index = next(i for n, c, i in contested[other] if (n, c) == (name, rival))
                    yield Contradiction(*sorted([Mention(other, index), Mention(node, item)]))
                    break
            seen[name][claim] = seen[name].get(claim, 0) | 1 << bits[node]


def _contested(graph: Graph, family: str) -> dict[int, list[tuple[str, _Claim, int]]]:
    """The mentions of each package of which different things are asked, by state."""
    mentions = defaultdict(list)
    for node, state in graph.packages.items():
        for index, item in enumerate(state.packages):
            name, constraint = item.constraint_on(family)
            if name:
                ensure = "removed" if state.removes else state.ensure
                mentions[name].append(
                    (node, _Claim(ensure, constraint, state.hold, item.arch), index)
                )
    # A purge deletes settings, so it must not be found to be at odds only when it is over.
    for pattern in list(filter(is_pattern, mentions)):
        purges = [m for m in mentions[pattern] if graph.packages[m[0]].ensure == "purged"]
        for name in fnmatch.filter(mentions, pattern) if purges else ():
            mentions[name] += purges if name != pattern else ()
    contested = defaultdict(list)
    for name, group in mentions.items():
        if len(group) > 1 and _worth_comparing({claim for _, claim, _ in group}):
            for node, claim, index in group:
                contested[node].append((name, claim, index))
    return contested


def _worth_comparing(claims: set[_Claim]) -> bool:
    """With too many versions the plan is refused anyway."""
    return len(claims) > 1 and len({c.constraint for c in claims if c.constraint}) <= MAX_VERSIONS


def _ancestry(graph: Graph, bits: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Each state with the bits of itself and of all that it waits for, requisites first."""
    inherited: dict[int, int] = {}
    for node in graph.order:
        ancestors = inherited.pop(node, 0) | (1 << bits[node] if node in bits else 0)
        yield node, ancestors
        for follower in graph.after[node]:
            inherited[follower] = inherited.get(follower, 0) | ancestors


def _opposed(one: _Claim, other: _Claim, disjoint: Disjoint) -> bool:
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
    if any(
        a.ensure == "latest"
        and not constraints.can_exclude_newest(a.constraint)
        and constraints.can_exclude_newest(b.constraint)
        for a, b in ((one, other), (other, one))
    ):
        return True
    return bool(one.constraint and other.constraint) and disjoint(one.constraint, other.constraint)
