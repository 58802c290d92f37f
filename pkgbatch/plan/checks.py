"""What can be wrong between states: ids, requisites and cycles."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple, Union

from pkgbatch.plan.graph import Graph
from pkgbatch.plan.states import FAMILIES, PackageState
from pkgbatch.text import quote, suggestion

KeyPath = tuple[Union[str, int], ...]

MAX_VERSIONS = 100
"""Asked of one package in one plan. Each is compared with every other."""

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
    yield from _too_many_versions(graph)
    for cycle in graph.cycles():
        yield _cycle(graph, cycle)


def _too_many_versions(graph: Graph) -> Iterator[Flaw]:
    versions: dict[str, set[str]] = {}
    for state in graph.states:
        for index, item in enumerate(state.packages if isinstance(state, PackageState) else ()):
            for name in set(map(item.name_on, FAMILIES)) if item.version else ():
                asked = versions.setdefault(name or "", set())
                if name and len(asked) == MAX_VERSIONS and item.version not in asked:
                    message = f"{name} is over the limit of {MAX_VERSIONS} different versions"
                    yield Flaw(state.id, ("packages", index), message)
                asked.add(str(item.version))


def _cycle(graph: Graph, cycle: list[int]) -> Flaw:
    names = [graph.states[node].id for node in cycle]
    links = [graph.link(node, target) for node, target in zip(cycle, cycle[1:])]
    shown = names if len(names) <= 40 else [*names[:20], "...", *names[-20:]]
    message = f"requisite cycle: {' -> '.join(shown)}"
    if "declared order" in links:
        message += " (with order: declared, no requisite may point forward across a step)"
    return Flaw(names[0], (links[0],), message)
