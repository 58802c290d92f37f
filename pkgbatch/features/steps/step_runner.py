"""Runs a state that is not batched. A new kind of state registers its runner with `run`."""

from __future__ import annotations

from functools import singledispatch

from pkgbatch.engine.context import Context
from pkgbatch.errors import Reason
from pkgbatch.features.steps.commands import run_command
from pkgbatch.features.steps.custom import run_custom
from pkgbatch.plan.states import PackageState, State, Step
from pkgbatch.report import PackageResult, StateResult, Status, StepResult
from pkgbatch.text import scrub

_LINES_IN_COMMENT = 10


@singledispatch
def run(state: State, context: Context) -> StateResult:
    raise TypeError(f"{state.id!r} is not a state that runs alone")


@run.register(Step)
def _run_step(step: Step, context: Context) -> StepResult:
    if step.run is None:
        return run_custom(step, context)
    if context.dry_run:
        return StepResult(id=step.id, status="changed", comment="would run")
    code, summary, output, reason = run_command(step, "run", step.run, context)
    if code == 0:
        return StepResult(id=step.id, status="changed", comment="ran", output=output)
    last_lines = "\n".join(output.splitlines()[-_LINES_IN_COMMENT:])
    comment = f"the command {summary}" + (f": {last_lines}" if output else "")
    return StepResult(id=step.id, status="failed", comment=comment, output=output, reason=reason)


def not_run(
    state: State, status: Status, comment: str, reason: Reason | None = None
) -> StateResult:
    kind = PackageResult if isinstance(state, PackageState) else StepResult
    return kind(id=state.id, status=status, comment=scrub(comment), reason=reason)
