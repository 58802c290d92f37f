"""Plays a run through on paper: every state succeeds, and every package state has work to do."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pkgbatch import Plan, PlannedBatch, preview
from pkgbatch.integrations.salt.gathering import Gathering
from pkgbatch.integrations.salt.lowstate import Chunk, Low, Lowstate
from pkgbatch.integrations.salt.translation import FUNCTIONS, NotUnderstood, translate


def explain(lows: Iterable[Low], order: str, *, failhard: bool) -> dict[str, Any]:
    lowstate = Lowstate(lows)
    finished: dict[str, dict[str, Any]] = {}
    batched: set[str] = set()
    batches: list[dict[str, Any]] = []
    previous: Gathering | None = None
    for chunk in list(lowstate.still_to_run(())):
        if chunk.kind == "pkg" and chunk.low["fun"] in FUNCTIONS and chunk.tag not in batched:
            batch: dict[str, Any] = {"number": len(batches) + 1, "states": [chunk.label]}
            try:
                state = translate(chunk)
            except NotUnderstood as why:
                batch["stock"] = str(why)
            else:
                if previous:
                    batch["split"] = "failhard is on" if failhard else _split(chunk, previous)
                previous = Gathering(lowstate, finished, order, set(batched))
                previous.gather(chunk, state)
                members = [chunk.tag] if failhard else _run_with(chunk, previous)
                batched.update(members)
                batch["states"] = [lowstate.chunks[tag].label for tag in members]
            batches.append(batch)
        finished[chunk.tag] = {"result": True}
    return {
        "order": order,
        "transactions": len(batches),
        "without_pkgbatch": sum(len(batch["states"]) for batch in batches),
        "batches": batches,
    }


def _run_with(leader: Chunk, gathering: Gathering) -> list[str]:
    stages = preview(Plan(states=tuple(gathering.members.values())))
    batches = ([state.id for state in s.states] for s in stages if isinstance(s, PlannedBatch))
    return next(tags for tags in batches if leader.tag in tags)


def _split(leader: Chunk, previous: Gathering) -> str:
    if split := previous.left.get(leader) or (leader not in previous.members and previous.barrier):
        return f"{split.by.label} {split.reason}"
    return f"{leader.label} has another fromrepo or install_recommends"
