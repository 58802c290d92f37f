"""Runs inside a container: runs a pkgbatch command, and notes when each call to a worker ends."""

import sys
import time
from typing import Any

from pkgbatch.cli.main import main
from pkgbatch.providers.process import WorkerProcess

_ends: list[str] = []
_call = WorkerProcess.call


def _noted(worker: WorkerProcess, operation: str, *arguments: Any, **options: Any) -> Any:
    try:
        return _call(worker, operation, *arguments, **options)
    finally:
        _ends.append(f"{operation} {time.time()}\n")


if __name__ == "__main__":
    WorkerProcess.call = _noted  # type: ignore[assignment, method-assign]
    code = main(sys.argv[2:])
    with open(sys.argv[1], "w") as calls:
        calls.writelines(_ends)
    sys.exit(code)
