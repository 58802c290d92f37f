"""`plan`, `validate` and `schema` describe plans. They need no package manager."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from pkgbatch import (
    ArchitectureState,
    ModuleState,
    PackageState,
    Plan,
    PlannedBatch,
    RepositoryState,
    State,
    plan_schema,
    preview,
)
from pkgbatch.cli.display import drawing
from pkgbatch.cli.inputs import load_plan
from pkgbatch.cli.streams import say
from pkgbatch.cli.subcommands import FAILED, OK
from pkgbatch.text import counted, one_line, quote, suggestion


def validate(arguments: Namespace) -> int:
    plan = _load_and_warn(arguments)
    plan.expect_steps()
    say(f"The plan is valid: {counted(len(plan.states), 'state')}.")
    return OK


def schema(_arguments: Namespace) -> int:
    say(json.dumps(plan_schema(), indent=2))
    return OK


def plan(arguments: Namespace) -> int:
    plan = _load_and_warn(arguments)
    if arguments.why is not None:
        return OK if _why(plan, arguments.why, as_json=arguments.format == "json") else FAILED
    stages = preview(plan)
    batches = [stage for stage in stages if isinstance(stage, PlannedBatch)]
    if arguments.format == "json":
        say(json.dumps(_as_json(plan, stages, batches), indent=2))
    elif arguments.format == "text":
        say("\n".join(map(one_line, _as_text(plan, stages, batches))))
    else:
        draw = drawing.graphviz if arguments.format == "dot" else drawing.mermaid
        say("\n".join(draw(plan, batches)))
    return OK


def _load_and_warn(arguments: Namespace) -> Plan:
    plan = load_plan(arguments)
    for warning in plan.warnings:
        say(f"warning: {one_line(warning)}", sys.stderr)
    return plan


def _conditions(plan: Plan, state: State) -> list[str]:
    return plan.graph.conditions(plan.graph.position[state.id])


def _as_text(
    plan: Plan, stages: Sequence[State | PlannedBatch], batches: list[PlannedBatch]
) -> Iterator[str]:
    def caveat(state: State) -> str:
        return f" (subject to {', '.join(found)})" if (found := _conditions(plan, state)) else ""

    for stage in stages:
        if not isinstance(stage, PlannedBatch):
            yield f"{_alone(stage)}{caveat(stage)}"
            continue
        yield f"batch {stage.number}" + (f": {stage.reason}" if stage.number > 1 else "")
        for state in stage.states:
            ensure = "" if state.ensure == "installed" else f" [{state.ensure}]"
            yield f"  {state.id}: {state.summary}{ensure}{caveat(state)}"
    for node, why in plan.graph.skipped.items():
        yield f"skipped {plan.states[node].id} ({why})"
    separately = sum(len(batch.states) for batch in batches)
    yield f"{counted(len(batches), 'transaction')} at most, against {separately} at one per state"


def _alone(state: State) -> str:
    """Describes a state that runs outside the batches, with its variables filled in."""
    if isinstance(state, ArchitectureState):
        return f"architectures on apt: {', '.join(state.architectures)}"
    if isinstance(state, (ModuleState, RepositoryState)):
        return f"{state.noun} {state.id}: {state.summary}"
    return f"{state.noun} {state.id}"


def _as_json(
    plan: Plan, stages: Sequence[State | PlannedBatch], batches: list[PlannedBatch]
) -> dict[str, Any]:
    numbers = {state.id: batch.number for batch in batches for state in batch.states}
    return {
        "format": 1,
        "transactions": len(batches),
        "unbatched_transactions": len(numbers),
        "batches": [
            {
                "number": b.number,
                "states": [s.id for s in b.states],
                "reason": b.reason,
                "chain": b.chain,
            }
            for b in batches
        ],
        "sequence": [
            {"batch": s.number} if isinstance(s, PlannedBatch) else {"step": s.id} for s in stages
        ],
        "states": [
            {
                "id": state.id,
                "batch": numbers.get(state.id),
                "conditions": _conditions(plan, state),
                "skipped": plan.graph.skipped.get(node),
                "packages": _items(own) if (own := plan.graph.packages.get(node)) else [],
                "origin": str(state.origin()),
            }
            for node, state in enumerate(plan.states)
        ],
    }


def _items(state: PackageState) -> list[dict[str, Any]]:
    items = (item.model_dump(mode="json", exclude_none=True) for item in state.packages)
    return [{**item, "origin": str(state.origin("packages", n))} for n, item in enumerate(items)]


def _why(plan: Plan, package: str, *, as_json: bool) -> bool:
    """Prints each place in the plan that asks for the package. Returns whether there is one."""
    mentions: dict[str, list[dict[str, str]]] = {}
    for state in plan.graph.packages.values():
        for index, item in enumerate(state.packages):
            mention = {
                "origin": str(state.origin("packages", index)),
                "state": state.id,
                "item": str(item),
                "ensure": state.ensure,
            }
            for word in item.names:
                mentions.setdefault(word, []).append(mention)
    found = mentions.get(package, [])
    if as_json:
        say(json.dumps(found, indent=2))
    elif not found:
        say(f"no state asks for {quote(package)}{suggestion(package, mentions)}")
    else:
        for mention in found:
            say(one_line("{origin}: state '{state}' wants {item} {ensure}".format_map(mention)))
    return bool(found)
