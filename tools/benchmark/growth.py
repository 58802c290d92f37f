"""Measures the cost of many layers, of a long history, and of refusing an oversized plan.

Each figure is for a whole `pkgbatch` command, in a process of its own.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pkgbatch import Report
from pkgbatch.loading import limits

Input = Callable[[Path], list[str]]
"""An input writes files into a folder, and returns the command that reads them."""


class Cost(NamedTuple):
    seconds: float
    """This is processor time."""
    megabytes: float


def layers(count: int) -> Input:
    """Returns layers that each add two packages and a variable, and drop an older package."""

    def write(folder: Path) -> list[str]:
        for n in range(count - 1):
            state = {"id": "all", "packages": [f"a{n}", f"b{n}"], "env": {f"V{n}": "value"}}
            later = {"without": [f"a{n - 1}"]} if n else {}
            layer = {"include": [f"{n - 1}.json"] if n else [], "states": [{**state, **later}]}
            (folder / f"{n}.json").write_text(json.dumps(layer))
        return ["validate", "--plan", f"{count - 2}.json"]

    return write


def records(count: int, *flags: str) -> Input:
    """Returns history records that each have 300 installed packages, or about 100 kB."""

    def write(folder: Path) -> list[str]:
        names = [f"package-{number}" for number in range(300)]
        change = {"old": "", "new": "1.0-1"}
        result = {"kind": "packages", "status": "changed", "comment": "installed"}
        states = [{"id": name, **result, "changes": {name: change}} for name in names]
        report = {"ok": True, "dry_run": False, "provider": "apt", "transactions": []}
        run = {
            "format": 1,
            "program": "pkgbatch",
            "finished": True,
            "output": {},
            "packages": {name: {"before": {}, "after": {"versions": ["1.0-1"]}} for name in names},
            "report": Report.model_validate({**report, "states": states}).model_dump(mode="json"),
        }
        for number in range(1, count + 1):
            (folder / f"{number:06}.json").write_text(json.dumps({**run, "id": number}))
        return ["history", *flags]

    return write


def _one_file(name: str, text: str, flag: str = "--plan") -> Input:
    def write(folder: Path) -> list[str]:
        (folder / name).write_text(text)
        return ["validate", flag, name]

    return write


def over_the_limits() -> Iterator[tuple[str, Input]]:
    yield "size", _one_file("plan.yaml", "#" * (limits.MAX_BYTES + 1))
    yield "files", layers(limits.MAX_FILES + 2)
    yield "nesting", _one_file("plan.yaml", "- " * 10**6)
    numbered: dict[str, tuple[str, Sequence[object]]] = {
        "values": ("x-values", ["a"] * (limits.MAX_VALUES + 1)),
        "states": ("states", [{"id": f"s{n}", "run": "a"} for n in range(limits.MAX_STATES + 1)]),
        "packages": ("packages", [f"p{n}" for n in range(limits.MAX_ITEMS + 1)]),
    }
    for limit, (key, items) in numbered.items():
        yield f"{limit}, JSON", _one_file("plan.json", json.dumps({key: items}))
        lines = (f"- {{id: {i['id']}, run: a}}" if isinstance(i, dict) else f"- {i}" for i in items)
        yield f"{limit}, YAML", _one_file("plan.yaml", "\n".join([f"{key}:", *lines]))
    names = "\n".join(f"p{n}" for n in range(limits.MAX_STATES + 1))
    yield "states, a list of names", _one_file("names", names, "--packages-from")


def measure(write: Input, expected_exit: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pkgbatch", *write(Path(folder))]
        source = str(Path(limits.__file__).parents[2])
        environment = {**os.environ, "PKGBATCH_HISTORY": folder, "PYTHONPATH": source}
        # GNU time is small. A child of this process would start with its peak memory.
        timed = ["/usr/bin/time", "--format=%U %S %M", *command]
        done = subprocess.run(
            timed, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
    if done.returncode != expected_exit or (expected_exit and "limit" not in done.stderr):
        raise RuntimeError(f"exit {done.returncode}: {done.stderr[-1000:]}")
    if expected_exit == 0 and done.stderr.count("\n") > 1:
        raise RuntimeError(f"it warned: {done.stderr[:1000]}")
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return Cost(user + system, kilobytes / 1024)


def rows() -> Iterator[tuple[str, Cost]]:
    for count in (1000, 10_000):
        yield f"{count} layers", measure(layers(count), 0)
    for flags in ((), ("--json",)):
        for count in (50, 500):
            yield " ".join([f"history of {count}", *flags]), measure(records(count, *flags), 0)
    for limit, write in over_the_limits():
        yield f"over the limit on {limit}", measure(write, 2)
