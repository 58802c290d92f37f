"""Batch package states into the fewest native transactions, and give each its own true result."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from pkgbatch.engine.apply import apply
    from pkgbatch.errors import PkgbatchError, PlanError, StartError
    from pkgbatch.loading.loader import load
    from pkgbatch.plan.model import Plan
    from pkgbatch.plan.states import Package, PackageState, Step
    from pkgbatch.report import Change, PackageResult, Report, StepResult, Transaction
    from pkgbatch.scheduling.scheduler import Batch, Check, RunStep, Scheduler, Withheld

__all__ = [
    "Batch",
    "Change",
    "Check",
    "Package",
    "PackageResult",
    "PackageState",
    "PkgbatchError",
    "Plan",
    "PlanError",
    "Report",
    "RunStep",
    "Scheduler",
    "StartError",
    "Step",
    "StepResult",
    "Transaction",
    "Withheld",
    "apply",
    "load",
]

# Imported on first use, so that the command line can start its worker before pydantic loads.
_HOMES = {
    "engine.apply": ("apply",),
    "errors": ("PkgbatchError", "PlanError", "StartError"),
    "loading.loader": ("load",),
    "plan.model": ("Plan",),
    "plan.states": ("Package", "PackageState", "Step"),
    "report": ("Change", "PackageResult", "Report", "StepResult", "Transaction"),
    "scheduling.scheduler": ("Batch", "Check", "RunStep", "Scheduler", "Withheld"),
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"pkgbatch.{module}"), name)
        raise AttributeError(f"module 'pkgbatch' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
