"""What a session knows of its states from their plan. Without one, it knows nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from pkgbatch.engine.values.request import Request
from pkgbatch.plan.graph import Graph
from pkgbatch.plan.states import PackageState


class PlanProgress:
    def __init__(self) -> None:
        self.expect(Graph(()))
        self.open_ended = False
        """Whether the host will be looked at again after the plan's last state."""

    def expect(self, graph: Graph) -> None:
        self._graph = graph
        self._unfinished = {state.id: state for state in graph.packages.values()}
        self.repository_steps = _repository_steps(graph)
        """For each state that follows by requisites from a step with `refresh`, that step."""

    def finished(self, state_id: str) -> None:
        self._unfinished.pop(state_id, None)

    @property
    def package_states(self) -> Iterable[PackageState]:
        return self._graph.packages.values()

    def knows(self, state_id: str) -> bool:
        return state_id in self._graph.position

    def more_after(self, states: Sequence[PackageState]) -> bool:
        """Whether another package state may yet come."""
        planned = self._graph.states and all(state.id in self._unfinished for state in states)
        return self.open_ended or not planned or len(self._unfinished) > len(states)

    def requisites(self, state_id: str) -> list[str]:
        nodes = self._graph.before[self._graph.position[state_id]] if self.knows(state_id) else []
        return [self._graph.states[node].id for node in nodes]

    def follows(self, later: Request, earlier: Request) -> bool:
        """Whether it was deliberately put after the other: by a requisite, or by a later call."""
        one, other = (self._graph.position.get(r.state.id) for r in (earlier, later))
        if one is None or other is None or one == other:
            return earlier.call < later.call
        return self._graph.precedes(one, other)

    def sure_to_run(self) -> Iterator[PackageState]:
        """The unfinished states that only a failure would stop."""
        position, conditions = self._graph.position, self._graph.conditions
        return (state for state in self._unfinished.values() if not conditions(position[state.id]))


def _repository_steps(graph: Graph) -> dict[str, str]:
    steps: dict[int, str] = {}
    for node in graph.order:
        state = graph.states[node]
        targets = (target for targets in graph.requisites[node].values() for target in targets)
        step = next((steps[target] for target in targets if target in steps), None)
        if step := (state.id if state.changes_repositories else step):
            steps[node] = step
    return {graph.states[node].id: step for node, step in steps.items()}
