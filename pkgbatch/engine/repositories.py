"""Which states cannot go on without a repository that could not be read."""

from __future__ import annotations

from pkgbatch.engine.failure import Failure
from pkgbatch.engine.goal import Goal
from pkgbatch.plan.graph import Graph
from pkgbatch.plan.states import Step
from pkgbatch.providers.records import Metadata
from pkgbatch.text import listing, quote


def repository_steps(graph: Graph) -> dict[str, str]:
    """For each state that follows by requisites from a step with `refresh`, that step."""
    steps: dict[int, str] = {}
    for node in graph.order:
        state = graph.states[node]
        targets = (target for targets in graph.requisites[node].values() for target in targets)
        step = next((steps[target] for target in targets if target in steps), None)
        if step := (state.id if isinstance(state, Step) and state.refresh else step):
            steps[node] = step
    return {graph.states[node].id: step for node, step in steps.items()}


def failure_without_repository(goal: Goal, metadata: Metadata) -> Failure | None:
    """Another repository may have a package of the same name, and it is not the one meant."""
    if goal.state.removes:
        return None
    if metadata.required:
        message = f"the repository {listing(metadata.required)} cannot be read or skipped"
    elif metadata.missing and goal.repository_step:
        message = (
            f"it follows from {quote(goal.repository_step)}, which changes the repositories, "
            f"and there is no metadata for {listing(metadata.missing)}"
        )
    else:
        return None
    return Failure("repository", ": ".join([message, *(f.message for f in metadata.faults[:1])]))
