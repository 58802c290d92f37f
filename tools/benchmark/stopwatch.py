"""Runs inside a container: prints a command's wall seconds, or the peak memory of its processes."""

import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path


def processes() -> set[str]:
    return set(filter(str.isdigit, os.listdir("/proc")))


def megabytes(pids: set[str]) -> float:
    """Returns the proportional set size, in which a page that a fork shares counts once."""
    total = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            summary = Path(f"/proc/{pid}/smaps_rollup").read_text()
            total += sum(map(int, re.findall(r"^Pss: +(\d+)", summary, re.MULTILINE)))
    return total / 1024


def main(measure: str, script: str) -> None:
    others, peak = processes(), 0.0
    os.sync()  # Otherwise the first fsync pays for the container's set-up.
    started = time.perf_counter()
    process = subprocess.Popen(["sh", "-ec", script], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    while measure == "memory" and process.poll() is None:
        # We list before the pause: between vfork and exec, a child reports its parent's memory.
        pids = processes() - others
        time.sleep(0.005)
        peak = max(peak, megabytes(pids))
    code = process.wait()
    print(peak if measure == "memory" else time.perf_counter() - started)
    sys.exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
