"""An `Engine` runs states on one host, under a policy. `Session`, `lock` and `undo` drive it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from pkgbatch.engine.batches.runner import PackageRunner
from pkgbatch.engine.context import Context
from pkgbatch.engine.hooks import Policy, Recorder, SourceKeeper
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.plan_progress import PlanProgress
from pkgbatch.engine.results import Aftermath, Results, not_run
from pkgbatch.engine.uncertainty import Result
from pkgbatch.events import StepStarted
from pkgbatch.plan.model import Plan
from pkgbatch.plan.secret_reader import SecretReader
from pkgbatch.plan.states import LoneState, State
from pkgbatch.providers import Provider, create
from pkgbatch.report import Report, StateResult
from pkgbatch.scheduling.scheduler import Scheduler, Withheld

Lone = TypeVar("Lone", bound=LoneState)

INTERRUPTED = "not run: the run was interrupted"


class Ran(NamedTuple):
    """The runner of a state that runs alone returns this."""

    result: StateResult
    stale: bool
    """If this is true, the state may have changed the repositories."""


class Engine:
    """It creates its provider only when the host is first needed, and closes it in the end."""

    def __init__(
        self,
        provider: str | Provider | None,
        context: Context,
        recorder: Recorder | None = None,
        sources: SourceKeeper | None = None,
    ) -> None:
        self.progress = PlanProgress()
        self.secrets = SecretReader(context.scrubber, context.withheld)
        self.packages: PackageRunner | None = None
        """This runs the package states, once the engine has started."""
        self.policy = Policy()
        self._provider = provider
        self._context = context
        self._recorder = recorder or Recorder()
        self._sources = sources or SourceKeeper()
        self._results = Results(context, self.progress)
        self._restarts: list[str] | None = None

    @cached_property
    def host(self) -> Host:
        if not isinstance(self._provider, Provider):
            self._provider = create(self._provider)
        return Host(self._provider, self._context, self._recorder, self._sources)

    @cached_property
    def surveyor(self) -> Surveyor:
        return Surveyor(self.host, self._sources)

    def start(self, policy: Policy) -> PackageRunner:
        """Starts the package manager, or raises `StartError`. Every batch will obey the policy."""
        self.policy = policy
        self.packages = PackageRunner(self.host, self.surveyor, self.progress, policy)
        return self.packages

    def expect(self, plan: Plan) -> None:
        """Learns which states are to come. Raises `PlanError` if a secret cannot be read."""
        self.secrets.resolve(plan.graph.applicable)
        self.progress.expect(plan.graph)
        self._results.expect(plan.states)

    def scheduler(self, plan: Plan) -> Scheduler:
        """Returns a scheduler, which knows this host if the engine has started."""
        scheduler = self.packages.scheduler(plan) if self.packages else Scheduler(plan)
        for warning in plan.warnings:
            self._context.warn(warning, harmless=True)
        return scheduler

    def finish(self, states: Sequence[State], results: Iterable[Result]) -> dict[str, Result]:
        """Reports the results as they come, and returns them in the order of the states."""
        return self._results.add(states, results, self.policy)

    def run_alone(
        self, state: Lone, runner: Callable[[Lone], Ran], watched_changes: Sequence[str] = ()
    ) -> StateResult:
        """Runs a state outside any batch. It may change anything on the host."""
        if self._context.stopping:
            return self.withhold(Withheld(state, "blocked", INTERRUPTED))
        (state,) = self.secrets.resolve([state])
        self._context.emit(StepStarted(state.id, tuple(watched_changes)))
        result, stale = runner(state)
        if self.packages and result.status != "unchanged":
            self.packages.host_changed(stale=stale)
        return self.finish([state], [result])[state.id]

    def withhold(self, work: Withheld) -> StateResult:
        result = not_run(work.state, work.status, work.reason)
        return self.finish([work.state], [result])[work.state.id]

    def repositories_changed(self) -> None:
        """Notes that the caller has changed the repositories, or in a dry run would have."""
        self._results.uncertainty.new_repository = "a change to the repositories"

    def report(self) -> Report:
        name = self._provider.name if isinstance(self._provider, Provider) else self._provider
        aftermath = Aftermath(
            run=self._recorder.number,
            reboot_required=bool(self.packages and self.host.reboot_required),
            not_undoable=self._recorder.not_undoable,
            undo_downloads=self._recorder.undo_downloads,
            restart=self._restarts,
        )
        return self._results.report(name or "none", self._trouble, aftermath)

    def close(self) -> None:
        """Waits for a transaction that is still under way, and completes the run's record."""
        if isinstance(self._provider, Provider):
            self._provider.close()
        if self.packages:  # By now the workers have ended, and steps have restarted what they will.
            self._restarts = self.host.restarts()
        if self._trouble:
            self._context.warn(self._trouble)
        self._recorder.close()

    @property
    def _trouble(self) -> str:
        return self.host.trouble if self.packages else ""
