"""`creates`, `onlyif` and `unless`. Gates only look, so a dry run evaluates them too."""

from __future__ import annotations

import os

from pkgbatch.engine.context import Context
from pkgbatch.engine.steps.commands import run_command
from pkgbatch.engine.steps.runner import not_run
from pkgbatch.plan.states import State
from pkgbatch.report import StateResult
from pkgbatch.text import quote

_COULD_NOT_RUN = (126, 127)


def closed_gate(state: State, context: Context) -> StateResult | None:
    """The state's result, if a gate stops it."""
    for key, value in {} if context.stopping else state.gates.items():
        if key == "creates":
            path = os.path.join(state.directory(key), value)
            if os.path.exists(path):
                return not_run(state, "unchanged", f"{path} exists")
            continue
        # A step is announced when it starts. A gate is not, since it should take no time.
        gate = f"the {key} of {quote(state.id)}"
        ended = run_command(state, key, value, context, f"waiting: {gate} is still running")
        if ended.code is None:
            return not_run(state, "failed", f"{key} {ended.summary}", ended.reason)
        if ended.code in _COULD_NOT_RUN:
            cause = f"as when a command is missing or cannot be run: {ended.output[-200:] or value}"
            context.warn(f"{gate} {ended.summary}, {cause}")
        if (ended.code == 0) != (key == "onlyif"):
            return not_run(state, "unchanged", f"{key} {ended.summary}")
    return None
