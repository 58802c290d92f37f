"""pkgbatch runs package states in the fewest native transactions, and gives each its own result."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Each name is imported on first use, so that the command line can start its worker before pydantic
# loads. A type checker cannot follow that, so it is given the same names below.
_HOMES = {
    "api.apply": "apply check",
    "api.exporting": "export",
    "api.session": "Session",
    "errors": "LockError Origin PkgbatchError PlanError Problem QueryError Reason StartError",
    "features.history.runs": "Run find_run history iter_history",
    "features.history.undoing": "undo",
    "features.lockfile.lock_format": "Lock",
    "features.lockfile.locking": "lock",
    "inventory": "Inventory PackageInfo",
    "loading.loader": "load",
    "loading.schema": "plan_schema",
    "plan.graph": "Graph",
    "plan.model": "Plan",
    "plan.states": "ArchitectureState ModuleState Package PackageState RepositoryState State Step",
    "protocol.secret": "Secret",
    "report": "Change PackageResult Report StateResult Status StepResult Transaction",
    "scheduling.preview": "PlannedBatch preview",
    "scheduling.scheduler": "Batch Check RunStep Scheduler Withheld Work",
}

if TYPE_CHECKING:
    from pkgbatch.api.apply import apply as apply
    from pkgbatch.api.apply import check as check
    from pkgbatch.api.exporting import export as export
    from pkgbatch.api.session import Session as Session
    from pkgbatch.errors import LockError as LockError
    from pkgbatch.errors import Origin as Origin
    from pkgbatch.errors import PkgbatchError as PkgbatchError
    from pkgbatch.errors import PlanError as PlanError
    from pkgbatch.errors import Problem as Problem
    from pkgbatch.errors import QueryError as QueryError
    from pkgbatch.errors import Reason as Reason
    from pkgbatch.errors import StartError as StartError
    from pkgbatch.features.history.runs import Run as Run
    from pkgbatch.features.history.runs import find_run as find_run
    from pkgbatch.features.history.runs import history as history
    from pkgbatch.features.history.runs import iter_history as iter_history
    from pkgbatch.features.history.undoing import undo as undo
    from pkgbatch.features.lockfile.lock_format import Lock as Lock
    from pkgbatch.features.lockfile.locking import lock as lock
    from pkgbatch.inventory import Inventory as Inventory
    from pkgbatch.inventory import PackageInfo as PackageInfo
    from pkgbatch.loading.loader import load as load
    from pkgbatch.loading.schema import plan_schema as plan_schema
    from pkgbatch.plan.graph import Graph as Graph
    from pkgbatch.plan.model import Plan as Plan
    from pkgbatch.plan.states import ArchitectureState as ArchitectureState
    from pkgbatch.plan.states import ModuleState as ModuleState
    from pkgbatch.plan.states import Package as Package
    from pkgbatch.plan.states import PackageState as PackageState
    from pkgbatch.plan.states import RepositoryState as RepositoryState
    from pkgbatch.plan.states import State as State
    from pkgbatch.plan.states import Step as Step
    from pkgbatch.protocol.secret import Secret as Secret
    from pkgbatch.report import Change as Change
    from pkgbatch.report import PackageResult as PackageResult
    from pkgbatch.report import Report as Report
    from pkgbatch.report import StateResult as StateResult
    from pkgbatch.report import Status as Status
    from pkgbatch.report import StepResult as StepResult
    from pkgbatch.report import Transaction as Transaction
    from pkgbatch.scheduling.preview import PlannedBatch as PlannedBatch
    from pkgbatch.scheduling.preview import preview as preview
    from pkgbatch.scheduling.scheduler import Batch as Batch
    from pkgbatch.scheduling.scheduler import Check as Check
    from pkgbatch.scheduling.scheduler import RunStep as RunStep
    from pkgbatch.scheduling.scheduler import Scheduler as Scheduler
    from pkgbatch.scheduling.scheduler import Withheld as Withheld
    from pkgbatch.scheduling.scheduler import Work as Work
else:
    __all__ = sorted(name for names in _HOMES.values() for name in names.split())

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"pkgbatch.{module}"), name)
        raise AttributeError(f"module 'pkgbatch' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
