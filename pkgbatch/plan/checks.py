"""What can be wrong between states: ids, requisites and cycles."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple, Union

from pkgbatch.plan.graph import Graph
from pkgbatch.text import quote, suggestion

KeyPath = tuple[Union[str, int], ...]

_SUGGESTION_BUDGET = 200_000  # comparisons; each suggestion looks at every id


class Flaw(NamedTuple):
    """A problem at a place in a state, before that place is traced to a file."""

    state: str
    path: KeyPath
    message: str


def structural_flaws(graph: Graph, ids: Collection[str]) -> Iterator[Flaw]:
    """`ids` may name more states than the graph has: those that were themselves invalid."""
    if len(graph.position) < len(graph.states):
        for node, state in enumerate(graph.states):
            if graph.position[state.id] != node:
                yield Flaw(state.id, (), "duplicate id")
    budget = _SUGGESTION_BUDGET
    for node, kind, item, target in graph.unknown:
        if target not in ids:
            hint = suggestion(target, ids) if budget > 0 else ""
            budget -= len(ids)
            message = f"{kind} names the unknown state {quote(target)}{hint}"
            yield Flaw(graph.states[node].id, (kind, item), message)
    for cycle in graph.cycles():
        yield _cycle(graph, cycle)


def _cycle(graph: Graph, cycle: list[int]) -> Flaw:
    names = [graph.states[node].id for node in cycle]
    links = [graph.link(node, target) for node, target in zip(cycle, cycle[1:])]
    shown = names if len(names) <= 40 else [*names[:20], "...", *names[-20:]]
    message = f"requisite cycle: {' -> '.join(shown)}"
    if "declared order" in links:
        message += " (with order: declared, no requisite may point forward across a step)"
    return Flaw(names[0], (links[0],), message)
