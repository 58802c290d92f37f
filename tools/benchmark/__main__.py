"""Prints the tables of docs/performance.md."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

from containers.debian_packages import CHECK, SERVER, SMALL, roles
from tools.benchmark import broken_states, chart, contenders, growth, hosts, phases, scale
from tools.benchmark.contenders import States
from tools.benchmark.trials import ORDER_BROKEN, Case, compare, medians, trial

_NOTE_ORDER = f"( {CHECK} ) || touch {ORDER_BROKEN}; true"
_RATE = 6_000_000
_CHARTED = "server-apt"
_PEERS = {
    _CHARTED: list(contenders.PEERS),
    "flat-apt": ["Salt with pkgbatch", "Salt with aggregation"],
}


def _flat(names: Sequence[str]) -> States:
    return [{"id": name, "packages": [name]} for name in names]


def _hosts() -> dict[str, Case]:
    return {
        "apt": Case("apt", [], hosts.debian),
        "dnf": Case("dnf", [], partial(hosts.rpm, "trixie", "dnf"), hosts.rpm_mounts),
        "dnf5": Case("dnf5", [], partial(hosts.rpm, "sid", "dnf5"), hosts.rpm_mounts),
    }


def _with_stand_ins(states: States) -> Case:
    return Case("apt", states, hosts.debian_with_stand_ins, hosts.stand_in_mounts)


def _cases() -> dict[str, Case]:
    cases = {}
    for provider, host in _hosts().items():
        large, small = (SERVER, SMALL) if provider == "apt" else (hosts.LARGE, hosts.GENERATED)
        cases[f"server-{provider}"] = host._replace(states=_flat(large))
        cases[f"flat-{provider}"] = host._replace(states=_flat(small))
        cases[f"roles-{provider}"] = host._replace(states=roles(small, _NOTE_ORDER))
    for name, limit in (("mirror", f"--rate {_RATE}"), ("connections", f"--rate {_RATE} --each")):
        limited = hosts.MIRROR.replace(" >", f" {limit} >", 1)
        cases[f"{name}-apt"] = Case("apt", _flat(SERVER), hosts.debian_with_mirror, set_up=limited)
    links = zip(_flat(hosts.CHAIN[1:]), hosts.CHAIN)
    chain = [*_flat(hosts.CHAIN[:1]), *({**link, "require": [before]} for link, before in links)]
    cases["chain-apt"] = _with_stand_ins(chain)
    return cases


def _time(
    name: str, case: Case, runs: int, tools: Sequence[str], *, peers: bool
) -> dict[str, float]:
    """Prints a row for each tool, and returns its cold time over the first one's."""
    others = _PEERS.get(name, []) if peers else []
    trials = compare(case, {tool: contenders.ALL[tool] for tool in (*tools, *others)}, runs, others)
    ratios = {}
    for tool, results in trials.items():
        pairs = list(zip(results, trials[tools[0]]))
        cold = sorted(own.cold / base.cold for own, base in pairs)
        converged = median(own.converged / base.converged for own, base in pairs)
        order = "" if all(result.in_order for result in results) else ", order broken"
        seconds, ratios[tool] = medians(results), median(cold)
        spread = f" ({cold[0]:.2f} to {cold[-1]:.2f})" if cold[0] != cold[-1] else ""
        print(
            f"| {name} | {tool} | {len(results)} | {results[0].transactions}{order} "
            f"| {seconds[0]:.2f} | {ratios[tool]:.2f}{spread} "
            f"| {seconds[1]:.2f} | {converged:.2f} |",
            flush=True,
        )
    return ratios


def _print_isolation(runs: int) -> None:
    for provider, case in {**_hosts(), "apt": _with_stand_ins([])}.items():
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
    cases = _cases()
    everything = [*cases, "isolation", "phases", "memory", "scale", "growth"]
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--runs", type=int, default=7, help="of each tool but the peers")
    parser.add_argument(
        "--tools",
        nargs="+",
        choices=contenders.ALL,
        help="run only these, in every round; the first takes the floor's place",
    )
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    parser.add_argument("--chart", type=Path, help="write an SVG chart of server-apt here")
    arguments = parser.parse_args()

    tools = arguments.tools or list(contenders.OURS)
    peers = arguments.peers and not arguments.tools
    over = f"Over {tools[0]}"
    print(f"| Case | Tool | Runs | Transactions | Cold, s | {over} | Converged, s | {over} |")
    ratios = {
        name: _time(name, case, arguments.runs, tools, peers=peers)
        for name, case in cases.items()
        if name in arguments.only
    }
    if arguments.chart:
        arguments.chart.write_text(chart.draw({_CHARTED: ratios[_CHARTED]}))
    if "isolation" in arguments.only:
        _print_isolation(arguments.runs)
    if "phases" in arguments.only:
        _print_phases(
            {n: case for n, case in cases.items() if n.startswith("flat")}, arguments.runs
        )
    if "memory" in arguments.only:
        _print_memory({"server-apt": cases["server-apt"]}, arguments.runs)
    if "scale" in arguments.only:
        _print_scale(3 * arguments.runs)
    if "growth" in arguments.only:
        for name, cost in growth.rows():
            print(f"| {name} | {cost.seconds:.2f} s | {cost.megabytes:.0f} MB |", flush=True)


main()
