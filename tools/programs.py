"""Runs the programs of this machine, for the release, the benchmark and the test harness."""

from __future__ import annotations

import shlex
import subprocess
from pathlib import Path


def call(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a command and returns its output. If it fails, the error has the end of that output."""
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
    if done.returncode:
        words = shlex.join(map(str, command))
        raise RuntimeError(f"{words} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout
