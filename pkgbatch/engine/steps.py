"""Runs steps, and evaluates the gates of any state."""

from __future__ import annotations

import os
from typing import NamedTuple

from pkgbatch.engine.commands import Ended, run_command
from pkgbatch.engine.context import Context
from pkgbatch.engine.custom import CustomSteps
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import State, Step
from pkgbatch.report import Status, StepResult
from pkgbatch.text import scrub

_LINES_IN_COMMENT = 10


class Stopped(NamedTuple):
    status: Status
    comment: str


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
                    return Stopped("failed", f"{key} {ended.summary}")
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
        return StepResult(id=step.id, status="failed", comment=comment, output=output)

    def _run_custom(self, step: Step) -> StepResult:
        name, dry_run = str(step.use), self._context.dry_run
        try:
            changes = self._custom.call(name, step.with_, dry_run=dry_run)
        except (Exception, SystemExit) as error:
            comment = scrub(f"{name} failed: {type(error).__name__}: {error}")[:4000]
            return StepResult(id=step.id, status="failed", comment=comment)
        if not changes:
            return StepResult(id=step.id, status="unchanged", comment=f"{name} had nothing to do")
        comment = f"{name} {'would make' if dry_run else 'made'} changes"
        return StepResult(id=step.id, status="changed", comment=comment, changes=changes)

    def _run(self, state: State, key: str, command: str | tuple[str, ...]) -> Ended:
        cwd = self._plan._directory(state.id, (key,))
        if not isinstance(state, Step):
            return run_command(command, cwd, {}, None, self._context)
        cwd = self._path(state, "cwd", state.cwd) if state.cwd else cwd
        return run_command(command, cwd, state.env, state.timeout, self._context)

    def _path(self, state: State, key: str, path: str) -> str:
        return os.path.join(self._plan._directory(state.id, (key,)), path)
