"""Runs the tools in turn, each time in a fresh container, and checks what each left behind."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from containers.managers import manager_for
from containers.podman import Container
from tools.benchmark.contenders import OURS, Invocation, States, Tool

ORDER_BROKEN = "/tmp/order-broken"
_KEEP_THE_ORDER = (*OURS, "Salt", "Salt with pkgbatch")


class Case(NamedTuple):
    provider: str
    states: States
    image: Callable[[], str]
    mounts: Callable[[], Mapping[str, Path]] = dict
    set_up: str = ""
    tools: Sequence[str] = tuple(OURS)
    """The first is the baseline."""


class Trial(NamedTuple):
    cold: float
    converged: float
    transactions: int
    in_order: bool
    installed: Mapping[str, str]


@contextmanager
def prepared(case: Case, invocation: Invocation) -> Iterator[Container]:
    mounts = {"/benchmark": Path(__file__).parent, **case.mounts()}
    with closing(Container(case.image(), mounts=mounts)) as container:
        for path, text in invocation.files.items():
            container.write(path, text)
        container.sh(f"{case.set_up}\n{invocation.set_up}")
        yield container


def trial(case: Case, tool: Tool, measure: str = "time") -> Trial:
    manager, invocation = manager_for(case.provider), tool(case.states, case.provider)
    stopwatch = "/opt/pkgbatch/bin/python -I /benchmark/stopwatch.py"
    timed = f"{stopwatch} {measure} {shlex.quote(invocation.command)}"
    with prepared(case, invocation) as container:
        before = manager.transactions(container)
        cold = float(container.sh(timed, timeout=900))
        after, installed = manager.transactions(container), manager.installed(container)
        converged = float(container.sh(timed, timeout=900))
        if (
            missing := {state["id"] for state in case.states if "packages" in state}
            - installed.keys()
        ):
            raise RuntimeError(f"not installed: {sorted(missing)}")
        if manager.transactions(container) != after:
            raise RuntimeError("the second run started a transaction")
        if "pkgbatch" in repr(invocation) and container.run("ls /var/lib/pkgbatch/history/*").code:
            raise RuntimeError("pkgbatch was to run, and has no record of it")
        in_order = container.run(f"test -e {ORDER_BROKEN}").code != 0
    return Trial(cold, converged, after - before, in_order, installed)


def compare(case: Case, tools: Mapping[str, Tool], runs: int) -> dict[str, list[Trial]]:
    """Runs the tools in turn. Every other round is reversed, to cancel drift."""
    with prepared(case, Invocation("")) as container:  # This warms the page cache.
        container.run("tar -c /usr /opt/pkgbatch /var /srv /fixtures | cat > /dev/null")
    trials: dict[str, list[Trial]] = {name: [] for name in tools}
    baseline = next(iter(tools))
    for run in range(runs):
        for name in reversed(list(tools)) if run % 2 else tools:
            trials[name].append(trial(case, tools[name]))
            _verify(name, baseline, trials)
    return trials


def _verify(name: str, baseline: str, trials: Mapping[str, Sequence[Trial]]) -> None:
    result, expected = trials[name][-1], trials[baseline][0]
    if result.installed != expected.installed:
        raise RuntimeError(f"{name} and {baseline} installed different packages")
    if name in _KEEP_THE_ORDER and not result.in_order:
        raise RuntimeError(f"{name} broke the order")
    if name in OURS and baseline in OURS and result.transactions != expected.transactions:
        raise RuntimeError(f"{name} took {result.transactions} transactions")


def medians(trials: Sequence[Trial]) -> tuple[float, float]:
    return median(trial.cold for trial in trials), median(trial.converged for trial in trials)
