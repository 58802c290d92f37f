"""Draws a plan's states, requisites and batches, for Graphviz and for Mermaid."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pkgbatch import PackageState, Plan, PlannedBatch
from pkgbatch.text import listing, one_line


def _label(state: PackageState) -> list[str]:
    ensure = "" if state.ensure == "installed" else f"{state.ensure}: "
    return [state.id, ensure + (listing(map(str, state.packages), 4) or state.summary)]


def _arrows(plan: Plan) -> Iterator[tuple[int, int, str]]:
    """Yields the start, the end and the label of each arrow. A plain `require` has no label."""
    graph = plan.graph
    for node, targets in enumerate(graph.before):
        for target in targets:
            link = graph.link(node, target)
            yield target, node, "" if link == "require" else link


def _outside_batches(plan: Plan) -> Iterator[tuple[int, list[str]]]:
    """Yields each state that runs alone or is skipped, with the lines of its label."""
    for node, state in enumerate(plan.states):
        if node not in plan.graph.packages:
            yield node, [state.id, "skipped"] if node in plan.graph.skipped else [state.id]


def _dot_string(*lines: str) -> str:
    escaped = (re.sub(r'["\\]', r"\\\g<0>", one_line(line)).replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def graphviz(plan: Plan, batches: Sequence[PlannedBatch]) -> Iterator[str]:
    yield "digraph plan {"
    yield '  graph [rankdir=LR, fontname=Helvetica, style="rounded,filled", color="#dbe9f6"];'
    yield "  node [fontname=Helvetica, fontsize=11, shape=box, style=filled, fillcolor=white];"
    yield "  edge [fontname=Helvetica, fontsize=9];"
    for batch in batches:
        yield f'  subgraph cluster_{batch.number} {{ label="batch {batch.number}";'
        for state in batch.states:
            yield f"    s{plan.graph.position[state.id]} [label={_dot_string(*_label(state))}];"
        yield "  }"
    for node, label in _outside_batches(plan):
        yield f'  s{node} [label={_dot_string(*label)}, shape=ellipse, fillcolor="#fdf0d5"];'
    for source, target, link in _arrows(plan):
        yield f"  s{source} -> s{target}" + (f' [label="{link}"];' if link else ";")
    yield "}"


def _mermaid_string(*lines: str) -> str:
    escaped = (re.sub(r"[^\w .,:/+=-]", lambda c: f"#{ord(c[0])};", one_line(x)) for x in lines)
    return '"' + "<br>".join(escaped) + '"'


def mermaid(plan: Plan, batches: Sequence[PlannedBatch]) -> Iterator[str]:
    yield "flowchart LR"
    for batch in batches:
        yield f'  subgraph b{batch.number} ["batch {batch.number}"]'
        for state in batch.states:
            yield f"    s{plan.graph.position[state.id]}[{_mermaid_string(*_label(state))}]"
        yield "  end"
    for node, label in _outside_batches(plan):
        yield f"  s{node}([{_mermaid_string(*label)}])"
    for source, target, link in _arrows(plan):
        yield f"  s{source} -->{f'|{link}|' if link else ''} s{target}"
