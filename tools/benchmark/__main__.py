"""Prints the tables of docs/performance.md."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from statistics import median

from tools.benchmark import broken_states, contenders, growth, hosts, listing, phases, scale
from tools.benchmark.cases import HOSTS, all_cases, with_stand_ins
from tools.benchmark.trials import Case, compare, medians, trial


def _time(name: str, case: Case, runs: int, tools: Sequence[str]) -> None:
    """Prints a row for each tool, with its times over the first one's."""
    trials = compare(case, {tool: contenders.ALL[tool] for tool in tools}, runs)
    for tool, results in trials.items():
        pairs = list(zip(results, trials[tools[0]]))
        cold = sorted(own.cold / base.cold for own, base in pairs)
        converged = median(own.converged / base.converged for own, base in pairs)
        order = "" if all(result.in_order for result in results) else ", order broken"
        seconds = medians(results)
        spread = f" ({cold[0]:.2f} to {cold[-1]:.2f})" if cold[0] != cold[-1] else ""
        print(
            f"| {name} | {tool} | {len(results)} | {results[0].transactions}{order} "
            f"| {seconds[0]:.2f} | {median(cold):.2f}{spread} "
            f"| {seconds[1]:.2f} | {converged:.2f} |",
            flush=True,
        )


def _print_isolation(runs: int) -> None:
    for provider, case in {**HOSTS, "apt": with_stand_ins([])}.items():
        clean, broken = broken_states.measure(case, min(runs, 3))
        print(f"{hosts.MANY} states, {provider}: {clean:.1f} s clean, {broken:.1f} s", flush=True)


def _print_phases(cases: dict[str, Case], runs: int) -> None:
    print(f"| Case | {' | '.join(phases.PHASES)} |")
    for name, case in cases.items():
        seconds = phases.measure(case, min(runs, 5))
        print(f"| {name} | {' | '.join(f'{s:.2f}' for s in seconds)} |", flush=True)


def _print_memory(cases: dict[str, Case], runs: int) -> None:
    for name, case in cases.items():
        for tool, invoke in contenders.OURS.items():
            peak = median(trial(case, invoke, "memory").cold for _ in range(min(runs, 5)))
            print(f"peak memory, {name}, {tool}: {peak:.0f} MB", flush=True)


def _print_scale(runs: int) -> None:
    for name, way in scale.WAYS.items():
        for size, (seconds, megabytes) in scale.measure(way, runs).items():
            print(f"planning {size} states {name}: {seconds * 1000:.1f} ms, {megabytes:.1f} MB")


def main() -> None:
    cases = all_cases()
    everything = [*cases, "isolation", "phases", "memory", "scale", "growth", "list"]
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--runs", type=int, default=5, help="of each tool")
    parser.add_argument(
        "--tools",
        nargs="+",
        choices=contenders.ALL,
        help="compare these, and not the case's own; the first is the baseline",
    )
    arguments = parser.parse_args()

    print("| Case | Tool | Runs | Transactions | Cold, s | Ratio | Converged, s | Ratio |")
    for name in (name for name in arguments.only if name in cases):
        _time(name, cases[name], arguments.runs, arguments.tools or cases[name].tools)
    if "isolation" in arguments.only:
        _print_isolation(arguments.runs)
    if "phases" in arguments.only:
        _print_phases(
            {n: case for n, case in cases.items() if n.startswith("flat")}, arguments.runs
        )
    if "memory" in arguments.only:
        _print_memory({name: cases[name] for name in ("server-apt", "steps-apt")}, arguments.runs)
    if "scale" in arguments.only:
        _print_scale(3 * arguments.runs)
    if "list" in arguments.only:
        for row in listing.rows(arguments.runs):
            print(row, flush=True)
    if "growth" in arguments.only:
        for name, cost in growth.rows():
            print(f"| {name} | {cost.seconds:.2f} s | {cost.megabytes:.0f} MB |", flush=True)


main()
