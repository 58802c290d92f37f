"""This module decides whether a state's requisites, once finished, let it run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pkgbatch.plan.graph import Graph
from pkgbatch.text import listing


class Ending(NamedTuple):
    ok: bool
    changed: bool


class Veto(NamedTuple):
    status: Literal["blocked", "skipped"]
    reason: str


def veto(graph: Graph, node: int, endings: Sequence[Ending]) -> Veto | None:
    """Every kind must agree, and being blocked outranks being skipped."""
    skip = None
    for kind, targets in graph.requisites[node].items():
        failed = [target for target in targets if not endings[target].ok]
        every = len(failed) == len(targets)
        if kind in ("require", "watch") and failed:
            return Veto("blocked", f"{kind}: {_names(graph, failed)} failed")
        if kind in ("require_any", "watch_any") and every:
            return Veto("blocked", f"{kind}: all of {_names(graph, failed)} failed")
        if kind in ("onchanges", "onchanges_any") and not changed(targets, endings):
            skip = f"{kind}: no changes in {_names(graph, targets)}"
        elif kind in ("onfail", "onfail_any") and not failed:
            skip = f"{kind}: no failure in {_names(graph, targets)}"
        elif kind == "onfail_all" and not every:
            skip = f"{kind}: not all of {_names(graph, targets)} failed"
    skip = graph.skipped.get(node, skip)
    return Veto("skipped", skip) if skip else None


def changed(targets: Sequence[int], endings: Sequence[Ending]) -> list[int]:
    return [target for target in targets if endings[target].ok and endings[target].changed]


def _names(graph: Graph, nodes: Sequence[int]) -> str:
    return listing(graph.states[node].id for node in dict.fromkeys(nodes))
