"""A small state engine with files and packages, which leaves order and batching to pkgbatch.

Run it as root, or with --dry-run.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import pkgbatch
from pkgbatch.events import Event, StateFinished


def file(args: dict[str, Any], dry_run: bool) -> dict[str, Any]:
    """The engine's own kind of state: return the changes, and raise to fail."""
    path = Path(args["path"])
    if path.exists() and path.read_text() == args["text"]:
        return {}
    if not dry_run:
        path.write_text(args["text"])
    return {"written": str(path)}


class Engine:
    def __init__(self) -> None:
        self.states: list[dict[str, Any]] = []

    def package(self, name: str, **requisites: list[str]) -> None:
        self.states.append({"id": name, "packages": [name], **requisites})

    def file(self, path: str, text: str, **requisites: list[str]) -> None:
        self.states.append(
            {"id": path, "use": "file", "with": {"path": path, "text": text}, **requisites}
        )

    def converge(self, *, dry_run: bool) -> pkgbatch.Report:
        plan = pkgbatch.Plan.model_validate({"states": self.states})
        return pkgbatch.apply(plan, dry_run=dry_run, steps={"file": file}, on_event=show)


def show(event: Event) -> None:
    if isinstance(event, StateFinished):
        print(event.result.id, event.result.status)


if __name__ == "__main__":
    engine = Engine()
    engine.package("jq")
    engine.file("/tmp/greeting.conf", "hello\n")
    engine.package("hello", require=["/tmp/greeting.conf"])
    report = engine.converge(dry_run="--dry-run" in sys.argv)
    print("transactions:", len(report.transactions))
    sys.exit(not report.ok)
