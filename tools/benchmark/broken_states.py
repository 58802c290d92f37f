"""Times a dry run of thousands of states, with none and with one in a hundred unsolvable."""

from __future__ import annotations

import json
import time
from statistics import median

from tools.benchmark import contenders, hosts
from tools.benchmark.trials import Case, prepared


def measure(case: Case, runs: int) -> tuple[float, float]:
    """Returns the median seconds of the solvable plan and of the broken one."""
    pairs = [(_seconds(case, broken=False), _seconds(case, broken=True)) for _ in range(runs)]
    return median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)


def _seconds(case: Case, *, broken: bool) -> float:
    names = [f"filler{number}" for number in range(hosts.MANY)]
    bad = range(0, hosts.MANY, hosts.BROKEN_EVERY) if broken else ()
    for number in bad:
        names[number] = f"broken{number}"
    invocation = contenders.pkgbatch(
        [{"id": name, "packages": [name]} for name in names], case.provider
    )
    with prepared(case, invocation) as container:
        started = time.perf_counter()
        done = container.run(f"{invocation.command} --dry-run --json", timeout=600)
        seconds = time.perf_counter() - started
    reasons = {s["id"]: s["reason"] for s in json.loads(done.out)["states"] if s["reason"]}
    if reasons != {names[number]: "unsolvable" for number in bad}:
        raise RuntimeError(f"other states failed than were meant to: {str(reasons)[:300]}")
    return seconds
