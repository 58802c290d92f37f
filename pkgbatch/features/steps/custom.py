"""This module runs custom steps, which are the caller's functions or an environment's files."""

from __future__ import annotations

import copy
import json
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, Optional

from pkgbatch.engine.context import Context
from pkgbatch.plan.states import Step
from pkgbatch.report import StepResult
from pkgbatch.text import scrub

CustomStep = Callable[[dict[str, Any], bool], Optional[Mapping[str, Any]]]


def run_custom(step: Step, known: dict[str, CustomStep], context: Context) -> StepResult:
    name = str(step.use)
    try:
        changes = _function(step, known)(copy.deepcopy(step.with_), context.dry_run)
        if changes is not None and not isinstance(changes, Mapping):
            raise TypeError(f"a step returns a dict of changes, not {type(changes).__name__}")
        storable = _scrubbed(json.loads(json.dumps(dict(changes or {}), default=str)), context)
    except (Exception, SystemExit) as error:
        comment = context.redact(f"{name} failed: {type(error).__name__}: {error}")[:4000]
        return StepResult(id=step.id, status="failed", comment=comment, reason="error")
    if not storable:
        return StepResult(id=step.id, status="unchanged", comment=f"{name} had nothing to do")
    comment = f"{name} {context.tense('made', 'make')} changes"
    return StepResult(id=step.id, status="changed", comment=comment, changes=storable)


def _function(step: Step, known: dict[str, CustomStep]) -> CustomStep:
    if step.use in known:
        return known[step.use]
    if (file := step.step_files.get(str(step.use))) is None:
        raise LookupError("there is no such custom step")
    if file not in known:
        known[file] = _load(file)
    return known[file]


def _load(path: str) -> CustomStep:
    """A file is run afresh for each session, and leaves no module and no bytecode behind."""
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    module = ModuleType(f"pkgbatch_step_{id(code):x}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # A dataclass looks its module up while the file runs.
    try:
        exec(code, vars(module))
    finally:
        del sys.modules[module.__name__]
    if not callable(function := vars(module).get("run")):
        raise TypeError(f"{path} has no function run(args, dry_run)")
    step: CustomStep = function
    return step


def _scrubbed(value: Any, context: Context) -> Any:
    """Keys are not masked, since two of them might become one."""
    if isinstance(value, dict):
        return {scrub(key): _scrubbed(item, context) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, context) for item in value]
    return context.redact(value) if isinstance(value, str) else value
