"""Runs inside a container: runs a pkgbatch command, and notes when each call to a worker ends."""

import sys
import time
from typing import Any

from pkgbatch.cli.main import main
from pkgbatch.providers.process import Worker

_ends: list[str] = []
_call = Worker.call


def _noted(worker: Worker, operation: str, *arguments: Any, **options: Any) -> Any:
    try:
        return _call(worker, operation, *arguments, **options)
    finally:
        _ends.append(f"{operation} {time.time()}\n")


if __name__ == "__main__":
    Worker.call = _noted  # type: ignore[assignment, method-assign]
    code = main(sys.argv[2:])
    with open(sys.argv[1], "w") as calls:
        calls.writelines(_ends)
    sys.exit(code)
