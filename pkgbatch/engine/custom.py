"""Custom steps: the caller's functions, and the files of the chosen environments."""

from __future__ import annotations

import copy
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any, Optional

from pkgbatch.errors import Problem
from pkgbatch.plan.checks import Flaw
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import Step
from pkgbatch.text import quote, scrub, suggestion

CustomStep = Callable[[dict[str, Any], bool], Optional[Mapping[str, Any]]]


class CustomSteps:
    """Files are run afresh for each run, and leave no module and no bytecode behind."""

    def __init__(self, plan: Plan, functions: Mapping[str, CustomStep]) -> None:
        self._plan = plan
        self._functions = dict(functions)

    def missing(self) -> Iterator[Problem]:
        known = {*self._functions, *self._plan._step_files}
        for state in self._plan.states:
            if isinstance(state, Step) and state.use and state.use not in known:
                hint = suggestion(state.use, known) or f" (there is no steps/{state.use}.py)"
                message = f"no custom step is named {quote(state.use)}{hint}"
                yield self._plan._locate(Flaw(state.id, ("use",), message))

    def call(self, name: str, arguments: dict[str, Any], *, dry_run: bool) -> dict[str, Any]:
        if name not in self._functions:
            self._functions[name] = _load(self._plan._step_files[name])
        changes = self._functions[name](copy.deepcopy(arguments), dry_run)
        if changes is not None and not isinstance(changes, Mapping):
            raise TypeError(f"a step returns a dict of changes, not {type(changes).__name__}")
        storable: dict[str, Any] = _scrubbed(
            json.loads(json.dumps(dict(changes or {}), default=str))
        )
        return storable


def _load(path: str) -> CustomStep:
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    module = ModuleType(f"pkgbatch_step_{id(code):x}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # dataclasses look their module up while it runs
    try:
        exec(code, vars(module))
    finally:
        del sys.modules[module.__name__]
    if not callable(function := vars(module).get("run")):
        raise TypeError(f"{path} has no function run(args, dry_run)")
    step: CustomStep = function
    return step


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {scrub(key): _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    return scrub(value) if isinstance(value, str) else value
