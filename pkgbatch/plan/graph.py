"""Records which states wait for which. A node is the position of a state in its plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from pkgbatch.plan.states import PackageState, RepositoryState, State
from pkgbatch.plan.states.base import REQUISITES, REVERSE_REQUISITES
from pkgbatch.protocol.edges import walk

_CONDITIONAL = frozenset(("onchanges", "onchanges_any", "onfail", "onfail_any", "onfail_all"))


class UnknownRequisite(NamedTuple):
    """An entry in a requisite of the state `node` names a `target` that does not exist."""

    node: int
    kind: str
    item: int
    target: str


class Graph:
    """`before[n]` lists the nodes that n waits for, and `after[n]` those that wait for n."""

    def __init__(
        self, states: Sequence[State], declared_order: bool = False, *, requisites: bool = True
    ) -> None:
        self.states = states
        self.declared_order = declared_order
        self.position = {state.id: node for node, state in enumerate(states)}
        self.skipped = {n: why for n, s in enumerate(states) if s.when and (why := s.why_skipped)}
        """Maps each state that its `when` rules out to the reason. It only passes on the order."""
        self.packages = {
            n: s
            for n, s in enumerate(states)
            if isinstance(s, PackageState) and n not in self.skipped
        }
        """Only these states are batched. Every other kind runs alone."""
        self.requisites: list[dict[str, list[int]]] = [{} for _ in states]
        """Each node's requisites map to their targets. The `_in` forms are turned around."""
        self.unknown: list[UnknownRequisite] = []
        if requisites:
            for node, state in enumerate(states):
                self._add_requisites(node, state)

        self.before = [list(chain(*kinds.values())) for kinds in self.requisites]
        if declared_order:
            self._keep_declared_order()
        self.after: list[list[int]] = [[] for _ in states]
        for node, targets in enumerate(self.before):
            targets[:] = dict.fromkeys(targets)
            for target in targets:
                self.after[target].append(node)
        for node, state in self.packages.items():
            if requisites and state.autoremove:
                self._put_last(node)
        self.order = self._sort()
        """This has each node after its requisites. Nodes on or behind a cycle are missing."""

    @property
    def applicable(self) -> list[State]:
        """Returns the states that are meant for this host."""
        return [state for node, state in enumerate(self.states) if node not in self.skipped]

    def _add_requisites(self, node: int, state: State) -> None:
        for kind in REQUISITES:
            if names := getattr(state, kind):
                self.requisites[node].setdefault(kind, []).extend(self._find(node, kind, names))
        for kind in REVERSE_REQUISITES:
            if names := getattr(state, kind):
                for target in self._find(node, kind, names):
                    self.requisites[target].setdefault(kind.removesuffix("_in"), []).append(node)
        if isinstance(state, PackageState) and state.from_repo in self.position:
            target = self.position[state.from_repo]
            if isinstance(self.states[target], RepositoryState):  # `from_repo` implies `require`.
                self.requisites[node].setdefault("require", []).append(target)

    def _put_last(self, node: int) -> None:
        """Makes an autoremove wait for every package state that does not itself wait for it."""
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

    def _keep_declared_order(self) -> None:
        """Makes each step wait for the states above it, and the states below it wait for it."""
        last_step = None
        for node in range(len(self.states)):
            if node not in self.packages and node not in self.skipped:
                self.before[node].extend(range(last_step or 0, node))
                last_step = node
            elif last_step is not None:
                self.before[node].append(last_step)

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
        """Returns disjoint cycles, each as a path on which every state waits for the next."""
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
        """Returns the requisites and gates that may skip the state even if nothing fails."""
        return [*sorted(_CONDITIONAL.intersection(self.requisites[node])), *self.states[node].gates]

    def link(self, node: int, target: int) -> str:
        """Returns the reason why `node` waits for `target`."""
        kinds = (kind for kind, targets in self.requisites[node].items() if target in targets)
        last = {node, target} <= self.packages.keys() and self.packages[node].autoremove
        return next(kinds, "autoremove comes last" if last else "declared order")
