"""Prints the tables of docs/performance.md."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path
from statistics import median

from containers.benchmark import chart, hosts, phases, scale, tools
from containers.benchmark.trials import ORDER_BROKEN, Case, compare, medians, trial
from containers.debian_packages import CHECK, SMALL, roles
from containers.podman import Container

_NOTE_ORDER = f"( {CHECK} ) || touch {ORDER_BROKEN}; true"
_MIRROR = "/opt/pkgbatch/bin/python /harness/mirror.py /srv/mirror {} >/dev/null 2>&1"


def _cases() -> dict[str, Case]:
    systems = [
        (SMALL, Case("apt", [], hosts.debian)),
        (hosts.GENERATED, Case("dnf", [], partial(hosts.rpm, "trixie", "dnf"), hosts.rpm_mounts)),
        (hosts.GENERATED, Case("dnf5", [], partial(hosts.rpm, "sid", "dnf5"), hosts.rpm_mounts)),
    ]
    cases = {}
    for names, system in systems:
        flat = [{"id": name, "packages": [name]} for name in names]
        cases[f"flat-{system.provider}"] = system._replace(states=flat)
        cases[f"roles-{system.provider}"] = system._replace(states=roles(names, _NOTE_ORDER))
    cases["network-apt"] = Case("apt", roles(hosts.LARGE, _NOTE_ORDER), hosts.debian_with_mirror)
    return cases


def _throttled(case: Case) -> Case:
    """So that downloading takes as long as the floor takes when bandwidth is free."""
    seconds = min(
        trial(case._replace(set_up=_MIRROR.format("")), tools.floor).cold for _ in range(2)
    )
    container = Container(case.image())
    size = int(container.sh("cat /srv/mirror/*.deb | wc -c"))
    container.close()
    print(f"(the mirror serves {size / 1e6:.0f} MB at {size / seconds / 1e6:.1f} MB/s)")
    return case._replace(set_up=_MIRROR.format(f"--rate {size / seconds}"))


def _time(name: str, case: Case, runs: int, *, peers: bool) -> dict[str, float]:
    with_peers = peers and name in ("flat-apt", "roles-apt")
    case = _throttled(case) if name == "network-apt" else case
    trials = compare(case, {**tools.OURS, **(tools.PEERS if with_peers else {})}, runs)
    floor_cold, floor_converged = medians(trials["floor"])
    for tool, results in trials.items():
        cold, converged = medians(results)
        spread = f"{min(r.cold for r in results):.2f} to {max(r.cold for r in results):.2f}"
        order = "" if all(result.in_order for result in results) else ", order broken"
        print(
            f"| {name} | {tool} | {len(results)} | {results[0].transactions}{order} "
            f"| {cold:.2f} ({spread}) "
            f"| {cold / floor_cold:.2f} | {converged:.2f} | {converged / floor_converged:.2f} |",
            flush=True,
        )
    return {tool: medians(results)[0] / floor_cold for tool, results in trials.items()}


def _print_phases(cases: dict[str, Case], runs: int) -> None:
    print(f"| Case | {' | '.join(phases.PHASES)} |")
    for name, case in cases.items():
        seconds = phases.measure(case, min(runs, 5))
        print(f"| {name} | {' | '.join(f'{s:.2f}' for s in seconds)} |", flush=True)


def _print_memory(cases: dict[str, Case]) -> None:
    for name, case in cases.items():
        for tool, invoke in tools.OURS.items():
            peak = median(trial(case, invoke, "memory").cold for _ in range(5))
            print(f"peak memory, {name}, {tool}: {peak:.0f} MB", flush=True)


def _print_scale(runs: int) -> None:
    for name, way in scale.WAYS.items():
        for size, (seconds, megabytes) in scale.measure(way, runs).items():
            print(f"planning {size} states {name}: {seconds * 1000:.1f} ms, {megabytes:.1f} MB")


def main() -> None:
    cases = _cases()
    everything = [*cases, "phases", "memory", "scale"]
    parser = argparse.ArgumentParser(prog="python -m containers.benchmark", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--runs", type=int, default=15, help="of pkgbatch and of the floor")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    parser.add_argument("--chart", type=Path, help="write an SVG chart of the apt cases here")
    arguments = parser.parse_args()

    print(
        "| Case | Tool | Runs | Transactions | Cold, s | Over floor | Converged, s | Over floor |"
    )
    ratios = {
        name: _time(name, case, arguments.runs, peers=arguments.peers)
        for name, case in cases.items()
        if name in arguments.only
    }
    if arguments.chart:
        arguments.chart.write_text(
            chart.draw({n: r for n, r in ratios.items() if n in ("flat-apt", "roles-apt")})
        )
    if "phases" in arguments.only:
        _print_phases({n: case for n, case in cases.items() if n != "network-apt"}, arguments.runs)
    if "memory" in arguments.only:
        _print_memory({n: case for n, case in cases.items() if n.startswith("flat")})
    if "scale" in arguments.only:
        _print_scale(3 * arguments.runs)


main()
