"""The main loop: takes work from the scheduler, and gives results back."""

from __future__ import annotations

from pkgbatch.engine.context import Context
from pkgbatch.engine.goal import Goal
from pkgbatch.engine.packages import Packages
from pkgbatch.engine.steps import Steps
from pkgbatch.engine.uncertainty import Uncertainty
from pkgbatch.errors import Reason
from pkgbatch.events import BatchStarted, StateFinished, StepStarted
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import State, Step
from pkgbatch.report import PackageResult, Report, StateResult, Status, StepResult
from pkgbatch.scheduling.scheduler import Check, RunStep, Scheduler, Withheld, Work
from pkgbatch.text import scrub


class Run:
    def __init__(
        self, plan: Plan, steps: Steps, packages: Packages | None, context: Context
    ) -> None:
        """`packages` is None only for a plan of steps alone."""
        self._plan = plan
        self._steps = steps
        self._packages = packages
        self._context = context
        self._scheduler = packages.scheduler() if packages else Scheduler(plan)
        self._uncertainty = Uncertainty(plan._graph) if context.dry_run else None
        self._results: dict[str, StateResult] = {}

    def report(self, provider: str) -> Report:
        context = self._context
        while not context.stopping and (work := next(self._scheduler, None)):
            self._do(work)
        if context.stopping:
            context.errors.append("the run was interrupted")
        for state in self._plan.states:
            if state.id not in self._results:
                self._record(state, _plain(state, "blocked", "not run: the run was interrupted"))
        if self._packages and self._packages.trouble:
            context.warn(self._packages.trouble)
        results = [self._results[state.id] for state in self._plan.states]
        return Report(
            ok=not context.errors and all(result.ok for result in results),
            provider=provider,
            dry_run=context.dry_run,
            states=results,
            transactions=context.transactions,
            errors=context.errors,
            warnings=context.warnings,
        )

    def _do(self, work: Work) -> None:
        if isinstance(work, Withheld):
            self._record(work.state, _plain(work.state, work.status, work.reason))
        elif isinstance(work, RunStep):
            if self._passes_gates(work.state):
                self._run_step(work.state)
        elif isinstance(work, Check):
            assert self._packages
            if states := [state for state in work.states if self._passes_gates(state)]:
                self._finish_goals(self._packages.check(states))
        else:
            assert self._packages
            self._context.emit(BatchStarted(tuple(state.id for state in work.states)))
            self._finish_goals(self._packages.run(work))

    def _passes_gates(self, state: State) -> bool:
        if self._context.stopping:
            return False
        if stopped := self._steps.gate(state):
            self._finish(state, _plain(state, *stopped))
        return not stopped

    def _run_step(self, step: Step) -> None:
        self._context.emit(StepStarted(step.id, self._scheduler.watched_changes(step.id)))
        result = self._steps.run(step)
        if self._packages and result.status != "unchanged":
            self._packages.step_ran(stale=step.refresh)
        self._finish(step, result)

    def _finish_goals(self, goals: list[Goal]) -> None:
        for goal in goals:
            self._finish(goal.state, goal.result(dry_run=self._context.dry_run))

    def _finish(self, state: State, result: StateResult) -> None:
        result = self._record(state, result)
        self._scheduler.finish(state.id, ok=result.ok, changed=result.status == "changed")

    def _record(self, state: State, result: StateResult) -> StateResult:
        if self._uncertainty and not self._context.stopping:
            result = self._uncertainty.qualify(state, result)
        if self._packages:
            self._packages.forget(state.id)
        self._results[state.id] = result
        self._context.emit(StateFinished(result))
        return result


def _plain(state: State, status: Status, comment: str, reason: Reason | None = None) -> StateResult:
    kind = StepResult if isinstance(state, Step) else PackageResult
    return kind(id=state.id, status=status, comment=scrub(comment), reason=reason)
