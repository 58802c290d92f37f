"""Measures where the time of a cold pkgbatch run goes."""

from __future__ import annotations

from statistics import median

from tools.benchmark import contenders
from tools.benchmark.trials import Case, prepared

_READING = "Reading the database, and steps"
"""This phase has every call that no other phase lists."""
# A phase has the time up to the end of each of its calls, so nothing falls between two.
PHASES = {
    "Starting": ("describe", "tidy"),
    _READING: (),
    "Loading metadata": ("load",),
    "Solving": ("survey", "solve"),
    "Fetching and committing": ("fetch", "prefetch", "commit", "transcript"),
    "Exiting": ("exit",),
}
_PHASE_OF = {call: phase for phase, calls in PHASES.items() for call in calls}


def measure(case: Case, runs: int) -> list[float]:
    """Returns the median seconds of each phase."""
    traces = [_trace(case) for _ in range(runs)]
    return [median(trace[phase] for trace in traces) for phase in PHASES]


def _trace(case: Case) -> dict[str, float]:
    invocation = contenders.pkgbatch(case.states, case.provider)
    tracer = "/opt/pkgbatch/bin/python -I /benchmark/tracer.py /tmp/calls"
    script = f"""
        sync; date +%s.%N
        {invocation.command.replace("pkgbatch", tracer, 1)} >/dev/null
        date '+exit %s.%N' | cat /tmp/calls -
    """
    with prepared(case, invocation) as container:
        started, *ends = container.sh(script).splitlines()
    seconds, previous = dict.fromkeys(PHASES, 0.0), float(started)
    for call, end in map(str.split, ends):
        seconds[_PHASE_OF.get(call, _READING)] += float(end) - previous
        previous = float(end)
    return seconds
