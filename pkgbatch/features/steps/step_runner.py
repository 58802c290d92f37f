"""A `StepRunner` runs a step, which is a command or a custom function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from pkgbatch.engine.context import Context
from pkgbatch.engine.core import Ran
from pkgbatch.features.steps.commands import run_command
from pkgbatch.features.steps.custom import CustomStep, run_custom
from pkgbatch.plan.states import Step
from pkgbatch.report import StepResult

_LINES_IN_COMMENT = 10


class StepRunner:
    def __init__(
        self,
        context: Context,
        functions: Mapping[str, CustomStep],
        on_output: Callable[[str, str], object] | None,
    ) -> None:
        self._context = context
        self._functions = dict(functions)
        """This has the caller's functions by name, and those that have been read by their file."""
        self._on_output = on_output

    def run(self, step: Step) -> Ran:
        return Ran(self._result(step), stale=step.refresh)

    def _result(self, step: Step) -> StepResult:
        if step.run is None:
            return run_custom(step, self._functions, self._context)
        if self._context.dry_run:
            return StepResult(id=step.id, status="changed", comment="would run")
        on_line = partial(self._on_output, step.id) if self._on_output else None
        code, summary, output, reason = run_command(step, "run", step.run, self._context, on_line)
        if code == 0:
            return StepResult(id=step.id, status="changed", comment="ran", output=output)
        last_lines = "\n".join(output.splitlines()[-_LINES_IN_COMMENT:])
        comment = f"the command {summary}" + (f": {last_lines}" if output else "")
        return StepResult(
            id=step.id, status="failed", comment=comment, output=output, reason=reason
        )
