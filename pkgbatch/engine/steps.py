"""Runs steps, and evaluates the gates of any state."""

from __future__ import annotations

import os
from typing import NamedTuple

from pkgbatch.engine.commands import Ended, run_command
from pkgbatch.engine.context import Context
from pkgbatch.engine.custom import CustomSteps
from pkgbatch.errors import Reason
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import State, Step
from pkgbatch.report import Status, StepResult
from pkgbatch.text import quote, scrub

_LINES_IN_COMMENT = 10
_COULD_NOT_RUN = (126, 127)


class Stopped(NamedTuple):
    status: Status
    comment: str
    reason: Reason | None = None


class Steps:
    def __init__(self, plan: Plan, custom: CustomSteps, context: Context) -> None:
        self._plan = plan
        self._custom = custom
        self._context = context

    def gate(self, state: State) -> Stopped | None:
        """Gates only look, so a dry run evaluates them too."""
        if isinstance(state, Step) and state.creates:
            path = self._path(state, "creates", state.creates)
            if os.path.exists(path):
                return Stopped("unchanged", f"{path} exists")
        for key, command, opens_on_success in (
            ("onlyif", state.onlyif, True),
            ("unless", state.unless, False),
        ):
            if command is not None:
                ended = self._run(state, key, command)
                if ended.code is None:
                    return Stopped("failed", f"{key} {ended.summary}", self._reason())
                if ended.code in _COULD_NOT_RUN:
                    self._context.warn(
                        f"the {key} of {quote(state.id)} {ended.summary}, as when a command is "
                        f"missing or cannot be run: {ended.output[-200:] or command}"
                    )
                if (ended.code == 0) != opens_on_success:
                    return Stopped("unchanged", f"{key} {ended.summary}")
        return None

    def run(self, step: Step) -> StepResult:
        if step.run is None:
            return self._run_custom(step)
        if self._context.dry_run:
            return StepResult(id=step.id, status="changed", comment="would run")
        code, summary, output = self._run(step, "run", step.run)
        if code == 0:
            return StepResult(id=step.id, status="changed", comment="ran", output=output)
        last_lines = "\n".join(output.splitlines()[-_LINES_IN_COMMENT:])
        comment = f"the command {summary}" + (f": {last_lines}" if output else "")
        return StepResult(
            id=step.id, status="failed", comment=comment, output=output, reason=self._reason()
        )

    def _run_custom(self, step: Step) -> StepResult:
        name, dry_run = str(step.use), self._context.dry_run
        try:
            changes = self._custom.call(name, step.with_, dry_run=dry_run)
        except (Exception, SystemExit) as error:
            comment = scrub(f"{name} failed: {type(error).__name__}: {error}")[:4000]
            return StepResult(id=step.id, status="failed", comment=comment, reason="error")
        if not changes:
            return StepResult(id=step.id, status="unchanged", comment=f"{name} had nothing to do")
        comment = f"{name} {'would make' if dry_run else 'made'} changes"
        return StepResult(id=step.id, status="changed", comment=comment, changes=changes)

    def _reason(self) -> Reason:
        return "interrupted" if self._context.stopping else "error"

    def _run(self, state: State, key: str, command: str | tuple[str, ...]) -> Ended:
        cwd, env = self._plan._directory(state.id, (key,)), {}
        if isinstance(state, Step):
            cwd, env = self._path(state, "cwd", state.cwd) if state.cwd else cwd, state.env
        # A step is announced when it starts. A gate is not, since it should take no time.
        if_slow = (
            None if key == "run" else f"waiting: the {key} of {quote(state.id)} is still running"
        )
        return run_command(command, cwd, env, state.timeout, self._context, if_slow)

    def _path(self, state: State, key: str, path: str) -> str:
        return os.path.join(self._plan._directory(state.id, (key,)), path)
