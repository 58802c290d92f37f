"""Measures how the cost of loading and planning grows with the size of a plan."""

from __future__ import annotations

import json
import os
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from random import Random
from statistics import median

from pkgbatch import Batch, RunStep, Scheduler, load
from pkgbatch.cli.main import main


def _write(path: Path, size: int) -> Path:
    """Writes a plan in which each state requires five earlier ones, and a quarter are steps."""
    chance = Random(size)
    states = [
        {
            "id": f"s{number}",
            "require": [f"s{earlier}" for earlier in chance.sample(range(number), min(number, 5))],
            **({"packages": [f"p{number}"]} if number % 4 else {"run": "true"}),
        }
        for number in range(size)
    ]
    path.write_text(json.dumps({"states": states}))
    return path


def _library(path: Path) -> None:
    scheduler = Scheduler(load(path))
    for work in scheduler:
        if isinstance(work, (RunStep, Batch)):
            for state in work.states if isinstance(work, Batch) else [work.state]:
                scheduler.finish(state.id, ok=True, changed=True)


def _command(path: Path) -> None:
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        if main(["plan", "--plan", str(path)]):
            raise RuntimeError(f"{path} was refused")


Way = Callable[[Path], None]

WAYS: dict[str, Way] = {"as a library": _library, "as `pkgbatch plan`": _command}


def measure(way: Way, runs: int) -> dict[int, tuple[float, float]]:
    """Maps each number of states to the seconds and megabytes that it takes."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {size: _write(Path(folder, f"{size}.json"), size) for size in (1000, 10_000)}
        way(paths[1000])  # The first call pays for the imports and for building the models.
        seconds: dict[int, list[float]] = {size: [] for size in paths}
        for _ in range(runs):
            for size, path in paths.items():
                started = time.perf_counter()
                way(path)
                seconds[size].append(time.perf_counter() - started)
        return {size: (median(seconds[size]), _peak(way, path)) for size, path in paths.items()}


def _peak(way: Way, path: Path) -> float:
    tracemalloc.start()
    way(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20
