"""`preview` shows the batches that a plan needs if every state has work, and what parts them."""

from __future__ import annotations

from typing import NamedTuple

from pkgbatch.loading.loader import PlanSource, as_plan
from pkgbatch.plan.graph import Graph
from pkgbatch.plan.states import LoneState, PackageState
from pkgbatch.protocol.records import Options
from pkgbatch.scheduling.options import options_for
from pkgbatch.scheduling.requisites import Veto
from pkgbatch.scheduling.scheduler import Batch, RunStep, Scheduler, Withheld


class PlannedBatch(NamedTuple):
    number: int
    states: tuple[PackageState, ...]
    reason: str
    chain: tuple[str, ...]
    """If requisites part two batches, this leads from a state of this one back to the other."""


class _EveryStateRuns(Scheduler):
    def _veto(self, node: int) -> Veto | None:
        """No requisite stops a state in a preview, but its `when` does."""
        why = self._graph.skipped.get(node)
        return Veto("skipped", why) if why else None


def preview(plan: PlanSource) -> list[LoneState | PlannedBatch]:
    """Returns the steps and batches in order, as if every state ran and had work to do."""
    plan = as_plan(plan)
    graph = plan.graph
    scheduler = _EveryStateRuns(plan)
    stages: list[LoneState | PlannedBatch] = []
    previous: Batch | None = None
    number = 0
    # This maps the previous batch's states, and the steps that follow from them, to their way back.
    way_back: dict[int, int | None] = {}
    for work in scheduler:
        if isinstance(work, (RunStep, Withheld)):
            node = graph.position[work.state.id]
            if (target := _waits_for(graph, node, way_back)) is not None:
                way_back[node] = target
        if isinstance(work, RunStep):
            stages.append(work.state)
            scheduler.finish(work.state.id, ok=True, changed=True)
        elif isinstance(work, Batch):
            number += 1
            chain = _chain(graph, work, way_back)
            reason = _tell(graph, chain) if chain else _difference(work, previous)
            names = tuple(graph.states[node].id for node in chain)
            stages.append(PlannedBatch(number, work.states, reason, names))
            previous = work
            way_back = {graph.position[state.id]: None for state in work.states}
            for state in work.states:
                scheduler.finish(state.id, ok=True, changed=True)
    return stages


def _waits_for(graph: Graph, node: int, among: dict[int, int | None]) -> int | None:
    return next((target for target in graph.before[node] if target in among), None)


def _chain(graph: Graph, batch: Batch, way_back: dict[int, int | None]) -> list[int]:
    for state in batch.states:
        chain = [graph.position[state.id]]
        link = _waits_for(graph, chain[0], way_back)
        while link is not None:
            chain.append(link)
            link = way_back[link]
        if len(chain) > 1:
            return chain
    return []


def _tell(graph: Graph, chain: list[int]) -> str:
    links = (
        f"waits for {graph.states[target].id} ({graph.link(node, target)})"
        for node, target in zip(chain, chain[1:])
    )
    return f"{graph.states[chain[0]].id} {', which '.join(links)}"


def _difference(batch: Batch, previous: Batch | None) -> str:
    if previous is None:
        return "nothing comes before it"
    for state in (batch.states[0], previous.states[0]):
        if not state.batch:
            return f"{state.id} has batch: false"
    both = zip(Options._fields, options_for(batch.states), options_for(previous.states))
    return "; ".join(
        "env differs"
        if option == "env"
        else f"{option} is {_spell(own)} here and {_spell(other)} before"
        for option, own, other in both
        if own != other
    )


def _spell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value or "the host's default")
