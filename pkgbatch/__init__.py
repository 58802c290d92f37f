"""Batch package states into the fewest native transactions, and give each its own true result."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from pkgbatch.api.apply import apply, check
    from pkgbatch.api.exporting import export
    from pkgbatch.api.session import Session
    from pkgbatch.errors import (
        LockError,
        Origin,
        PkgbatchError,
        PlanError,
        Problem,
        Reason,
        StartError,
    )
    from pkgbatch.features.history.runs import Run, find_run, history, iter_history
    from pkgbatch.features.history.undoing import undo
    from pkgbatch.features.lockfile.lock_format import Lock
    from pkgbatch.features.lockfile.locking import lock
    from pkgbatch.loading.loader import load
    from pkgbatch.loading.schema import plan_schema
    from pkgbatch.plan.graph import Graph
    from pkgbatch.plan.model import Plan
    from pkgbatch.plan.states import Package, PackageState, RepositoryState, State, Step
    from pkgbatch.protocol.secret import Secret
    from pkgbatch.report import (
        Change,
        PackageResult,
        Report,
        StateResult,
        Status,
        StepResult,
        Transaction,
    )
    from pkgbatch.scheduling.preview import PlannedBatch, preview
    from pkgbatch.scheduling.scheduler import Batch, Check, RunStep, Scheduler, Withheld, Work

__all__ = [
    "Batch",
    "Change",
    "Check",
    "Graph",
    "Lock",
    "LockError",
    "Origin",
    "Package",
    "PackageResult",
    "PackageState",
    "PkgbatchError",
    "Plan",
    "PlanError",
    "PlannedBatch",
    "Problem",
    "Reason",
    "Report",
    "RepositoryState",
    "Run",
    "RunStep",
    "Scheduler",
    "Secret",
    "Session",
    "StartError",
    "State",
    "StateResult",
    "Status",
    "Step",
    "StepResult",
    "Transaction",
    "Withheld",
    "Work",
    "apply",
    "check",
    "export",
    "find_run",
    "history",
    "iter_history",
    "load",
    "lock",
    "plan_schema",
    "preview",
    "undo",
]

# Imported on first use, so that the command line can start its worker before pydantic loads.
_HOMES = {
    "api.apply": ("apply", "check"),
    "api.exporting": ("export",),
    "features.lockfile.locking": ("lock",),
    "features.history.undoing": ("undo",),
    "api.session": ("Session",),
    "errors": (
        "LockError",
        "Origin",
        "PkgbatchError",
        "PlanError",
        "Problem",
        "Reason",
        "StartError",
    ),
    "loading.loader": ("load",),
    "loading.schema": ("plan_schema",),
    "plan.graph": ("Graph",),
    "plan.model": ("Plan",),
    "plan.states": ("Package", "PackageState", "RepositoryState", "State", "Step"),
    "report": (
        "Change",
        "PackageResult",
        "Report",
        "StateResult",
        "Status",
        "StepResult",
        "Transaction",
    ),
    "scheduling.preview": ("PlannedBatch", "preview"),
    "scheduling.scheduler": ("Batch", "Check", "RunStep", "Scheduler", "Withheld", "Work"),
    "features.lockfile.lock_format": ("Lock",),
    "features.history.runs": ("Run", "find_run", "history", "iter_history"),
    "protocol.secret": ("Secret",),
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"pkgbatch.{module}"), name)
        raise AttributeError(f"module 'pkgbatch' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
