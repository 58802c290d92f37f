"""Who waits for whom. States are known by their position in the plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pkgbatch.plan.states import PackageState, RepositoryState, State
from pkgbatch.plan.states.base import REQUISITES, REVERSE_REQUISITES
from pkgbatch.protocol.edges import walk

_CONDITIONAL = frozenset(("onchanges", "onchanges_any", "onfail", "onfail_any", "onfail_all"))


class UnknownRequisite(NamedTuple):
    """An item of a state's requisite."""

    node: int
    kind: str
    item: int
    target: str


class Graph:
    """`before` and `after` have the neighbours of each state, and `position` finds one by id."""

    def __init__(
        self, states: Sequence[State], declared_order: bool = False, *, requisites: bool = True
    ) -> None:
        self.states = states
        self.declared_order = declared_order
        self.position = {state.id: node for node, state in enumerate(states)}
        self.packages = {n: s for n, s in enumerate(states) if isinstance(s, PackageState)}
        """The states that are batched. Every other kind runs alone."""
        self.requisites: list[dict[str, list[int]]] = [{} for _ in states]
        """For each state, its targets by kind, with the `_in` forms turned around."""
        self.unknown: list[UnknownRequisite] = []
        """The requisites that name no state. They order nothing."""
        for node, state in enumerate(states if requisites else ()):
            self._add_requisites(node, state)

        self.before = [
            [t for targets in kinds.values() for t in targets] for kinds in self.requisites
        ]
        if declared_order:
            self._fence_steps()
        self.after: list[list[int]] = [[] for _ in states]
        for node, targets in enumerate(self.before):
            targets[:] = dict.fromkeys(targets)
            for target in targets:
                self.after[target].append(node)
        for node, state in self.packages.items() if requisites else ():
            if state.autoremove:
                self._put_last(node)
        self.order = self._sort()
        """Every state after its requisites. Those on or behind a cycle are missing."""

    def _add_requisites(self, node: int, state: State) -> None:
        for kind in REQUISITES:
            if names := getattr(state, kind):
                self.requisites[node].setdefault(kind, []).extend(self._find(node, kind, names))
        for kind in REVERSE_REQUISITES:
            if names := getattr(state, kind):
                for target in self._find(node, kind, names):
                    self.requisites[target].setdefault(kind[:-3], []).append(node)
        source = self.position.get(getattr(state, "from_repo", None) or "")
        if source is not None and isinstance(self.states[source], RepositoryState):
            self.requisites[node].setdefault("require", []).append(source)

    def _put_last(self, node: int) -> None:
        """Behind every package state that does not itself wait for it."""
        waiting = set(walk([node], self.after.__getitem__))
        for other in sorted(self.packages.keys() - waiting - set(self.before[node])):
            self.before[node].append(other)
            self.after[other].append(node)

    def _find(self, node: int, kind: str, names: Sequence[str]) -> Iterator[int]:
        for item, name in enumerate(names):
            if (target := self.position.get(name)) is None:
                self.unknown.append(UnknownRequisite(node, kind, item, name))
            else:
                yield target

    def _fence_steps(self) -> None:
        fence = 0
        for node in range(len(self.states)):
            if node not in self.packages:
                self.before[node].extend(range(fence, node))
                fence = node
            elif fence not in self.packages:
                self.before[node].append(fence)

    def _sort(self) -> list[int]:
        waits = [len(targets) for targets in self.before]
        order = [node for node, count in enumerate(waits) if not count]
        for node in order:
            for follower in self.after[node]:
                waits[follower] -= 1
                if not waits[follower]:
                    order.append(follower)
        return order

    def cycles(self) -> list[list[int]]:
        """Disjoint cycles, each as a path on which every state waits for the next."""
        stuck = set(range(len(self.states))).difference(self.order)
        seen: set[int] = set()
        found = []
        for node in sorted(stuck):
            path = []
            while node not in seen:
                seen.add(node)
                path.append(node)
                node = next(target for target in self.before[node] if target in stuck)
            if node in path:
                found.append([*path[path.index(node) :], node])
        return found

    def precedes(self, earlier: int, later: int) -> bool:
        return earlier in walk([later], self.before.__getitem__)

    def conditions(self, node: int) -> list[str]:
        """The requisites and gates that may keep the state from running, though all goes well."""
        return [*sorted(_CONDITIONAL.intersection(self.requisites[node])), *self.states[node].gates]

    def link(self, node: int, target: int) -> str:
        """Why `node` waits for `target`."""
        kinds = (kind for kind, targets in self.requisites[node].items() if target in targets)
        last = target in self.packages and getattr(self.states[node], "autoremove", False)
        return next(kinds, "autoremove comes last" if last else "declared order")
