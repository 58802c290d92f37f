"""`PlanProgress` knows which of a plan's states are still to come. Without a plan, any may."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from pkgbatch.engine.values import Request
from pkgbatch.plan.graph import Graph
from pkgbatch.plan.states import PackageState, State
from pkgbatch.protocol.edges import walk


class PlanProgress:
    def __init__(self) -> None:
        self.expect(Graph(()))
        self.open_ended = False
        """If this is true, the host will be looked at again after the plan's last state."""

    def expect(self, graph: Graph) -> None:
        self._graph = graph
        self._unfinished = {state.id: state for state in graph.packages.values()}
        self._repository_changes = {
            s.id: graph.position[s.id] for s in graph.applicable if s.changes_repositories
        }
        self._by_need: list[int] | None = None
        self.repository_steps = _repository_steps(graph)
        """Maps each state that follows by requisites from a step with `refresh` to that step."""

    def finished(self, state_id: str) -> None:
        self._unfinished.pop(state_id, None)
        self._repository_changes.pop(state_id, None)

    @property
    def package_states(self) -> Iterable[PackageState]:
        return self._graph.packages.values()

    def knows(self, state_id: str) -> bool:
        return state_id in self._graph.position

    def more_after(self, states: Sequence[PackageState]) -> bool:
        """Tells whether another package state may yet come."""
        planned = self._graph.states and all(state.id in self._unfinished for state in states)
        return self.open_ended or not planned or len(self._unfinished) > len(states)

    def requisites(self, state_id: str) -> list[str]:
        nodes = self._graph.before[self._graph.position[state_id]] if self.knows(state_id) else []
        return [self._graph.states[node].id for node in nodes]

    def follows(self, later: Request, earlier: Request) -> bool:
        """Tells whether a requisite, or a later call, has put one request after the other."""
        one, other = (self._graph.position.get(r.state.id) for r in (earlier, later))
        if one is None or other is None or one == other:
            return earlier.call < later.call
        return self._graph.precedes(one, other)

    def peers(self, state_id: str) -> list[State]:
        """Returns the other states that are sure to run if this one does, and wait for no more."""
        graph = self._graph
        if not self.knows(state_id):
            return []
        own = graph.position[state_id]
        required = set(graph.requisites[own].get("require", ()))
        return [
            state
            for node, state in enumerate(graph.states)
            if node != own and not state.gates and graph.requisites[node].keys() <= {"require"}
            if required.issuperset(graph.before[node]) and node not in graph.skipped
        ]

    def worth_downloading(self) -> Iterator[PackageState]:
        """Yields the unfinished states that only a failure would stop, in the order of need.

        It leaves out those that wait for a change to the repositories.
        """
        graph = self._graph
        if self._by_need is None:
            self._by_need = [n for n in _by_batches_before(graph) if not graph.conditions(n)]
        waiting = set(walk(self._repository_changes.values(), graph.after.__getitem__))
        states = (graph.packages[node] for node in self._by_need if node not in waiting)
        yield from (state for state in states if state.id in self._unfinished)


def _by_batches_before(graph: Graph) -> list[int]:
    """Sorts the package states by the longest chain of others that each has to wait for."""
    chain: dict[int, int] = {}
    for node in graph.order:
        chain[node] = max((chain[n] + (n in graph.packages) for n in graph.before[node]), default=0)
    return sorted(graph.packages, key=chain.__getitem__)


def _repository_steps(graph: Graph) -> dict[str, str]:
    steps: dict[int, str] = {}
    for node in graph.order:
        state = graph.states[node]
        targets = (target for targets in graph.requisites[node].values() for target in targets)
        step = next((steps[target] for target in targets if target in steps), None)
        changes = state.changes_repositories and node not in graph.skipped
        if step := (state.id if changes else step):
            steps[node] = step
    return {graph.states[node].id: step for node, step in steps.items()}
