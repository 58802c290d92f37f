"""`Session`: one run on one host, for an engine that has its own loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, TypeVar, Union, get_args

from pkgbatch.engine.batches.runner import PackageRunner
from pkgbatch.engine.context import Context, CustomStep, Flag, RefreshPolicy
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.plan_progress import PlanProgress
from pkgbatch.engine.results import Results
from pkgbatch.engine.transaction.audit import Rules
from pkgbatch.events import Event, StepStarted
from pkgbatch.features.history.recorder import Recorder
from pkgbatch.features.steps import step_runner as runner
from pkgbatch.features.steps.gates import closed_gate
from pkgbatch.plan.model import Plan
from pkgbatch.plan.secret_reader import SecretReader
from pkgbatch.plan.states import PackageState, RepositoryState, State, Step, package_states
from pkgbatch.providers import Provider, ProviderError, create
from pkgbatch.report import PackageResult, Report, StateResult
from pkgbatch.scheduling.scheduler import Scheduler, Withheld

if TYPE_CHECKING:
    from pkgbatch.features.lockfile.lock_format import Lock
    from pkgbatch.footprints import Admit, Footprint

PackageStates = Iterable[Union[PackageState, Mapping[str, Any]]]
AnySession = TypeVar("AnySession", bound="Session")


class Session:
    """Remembers, across calls, what its states achieved, and holds no lock between calls.

    `provider` is a name, or an instance that the session then closes; by default the host's own.
    `steps` serves `use:` by name, ahead of step files. Once `stop` (such as a `threading.Event`)
    is set, a running transaction finishes and nothing new starts. `strict` makes warnings
    about the host failures, `locked` allows only a lock's builds, and `history` records the run.
    With `allow_downgrades`, a lock may take back packages that no state pins. The run goes on
    without those of `ignore_repositories` that cannot be read.

    The package manager starts on entering, or else when it is first needed. That may raise
    `StartError`. After it, whatever goes wrong on the host is a state's result.
    """

    def __init__(
        self,
        provider: str | Provider | None = None,
        dry_run: bool = False,
        refresh: RefreshPolicy = "auto",
        lock_timeout: float = 300,
        *,
        bootstrap: bool = False,
        prefetch: bool = True,
        steps: Mapping[str, CustomStep] | None = None,
        on_event: Callable[[Event], object] | None = None,
        stop: Flag | None = None,
        on_output: Callable[[str, str], object] | None = None,
        decompress: bool = True,
        strict: bool = False,
        locked: Lock | None = None,
        history: bool = True,
        ignore_repositories: Iterable[str] = (),
        allow_downgrades: bool = False,
    ) -> None:
        if refresh not in get_args(RefreshPolicy):
            raise ValueError(f"refresh must be auto, always or never, not {refresh!r}")
        if isinstance(ignore_repositories, str):
            ignore_repositories = [ignore_repositories]
        self._context = Context(
            dry_run=dry_run,
            refresh=refresh,
            lock_timeout=lock_timeout,
            bootstrap=bootstrap,
            prefetch=prefetch,
            steps=dict(steps or {}),
            on_event=on_event,
            stop=stop,
            on_output=on_output,
            decompress=decompress,
            strict=strict,
            locked=locked,
            ignore_repositories=frozenset(ignore_repositories),
            allow_downgrades=allow_downgrades,
        )
        self._provider = provider
        self._secrets = SecretReader(self._context.scrubber, self._context.withheld)
        self._progress = PlanProgress()
        self._results = Results(self._context, self._progress)
        self._recorder = Recorder(self._context, self.report, wanted=history)
        self._packages: PackageRunner | None = None
        self._closed = False

    def __enter__(self: AnySession) -> AnySession:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._started()
            on_failure.pop_all()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def check(self, states: PackageStates) -> dict[str, PackageResult]:
        """Finish the states that need no transaction, and return only those. Sets their marks."""
        given = self._secrets.resolve(package_states(states))
        if not given or self._context.stopping:
            return {}
        return self._results.add(given, self._started().check(given))

    def install(self, states: PackageStates) -> dict[str, PackageResult]:
        """Finish all the states, in as few transactions as their options allow."""
        given = self._secrets.resolve(package_states(states))
        return self._results.add(given, self._started().install(given)) if given else {}

    def install_in_order(
        self, states: PackageStates, later: PackageStates = (), *, admit: Admit | None = None
    ) -> dict[str, PackageResult]:
        """Finish the leading states that one transaction can serve exactly as one native command
        each would, and return only those. Meanwhile, download for the `later` states.

        Once the archives are at hand, `admit` says how many of the proposed states may run.
        By default that is `pkgbatch.footprints.in_order`.
        """
        given = self._secrets.resolve(package_states(states))
        if not given:
            return {}
        results = self._started().install_in_order(given, package_states(later), admit)
        finished = {result.id for result in results}
        return self._results.add([state for state in given if state.id in finished], results)

    def footprints(self, states: PackageStates) -> dict[str, Footprint]:
        """Download the states' archives and read them, but install nothing.

        A state that cannot be solved is missing. A dry run reads only what is on the host already.
        """
        given = self._secrets.resolve(package_states(states))
        return self._started().footprints(given) if given else {}

    def host_changed(self, stale: bool = True) -> None:
        """The caller did something to the host; with `stale`, also to its repositories."""
        self._started().host_changed(stale=stale)
        if stale:
            self._results.repositories_changed("a change to the repositories")

    def schedule(self, plan: Plan) -> Scheduler:
        """A scheduler that knows this host. Raises `PlanError` if versions here contradict,
        or if a secret cannot be read.

        Knowing the plan, the session downloads ahead, and lets only requisites order states.
        """
        self._secrets.resolve(plan.states)
        self._progress.expect(plan.graph)
        self._results.expect(plan.states)
        if locked := self._context.locked:
            locked.expect_plan(plan, self._started().host.family)
        only_steps = all(isinstance(state, Step) for state in plan.states)
        scheduler = Scheduler(plan) if only_steps else self._started().scheduler(plan)
        for warning in plan.warnings:
            self._context.warn(warning, harmless=True)
        return scheduler

    def gate(self, states: Sequence[State]) -> dict[str, StateResult]:
        """Evaluate gates. Finish the states that one stops, and return only those."""
        results = (closed_gate(state, self._context) for state in self._secrets.resolve(states))
        return self._results.add(states, filter(None, results))

    def run(self, step: Step | RepositoryState, watched_changes: Sequence[str] = ()) -> StateResult:
        """Run one step or repository state, whatever its requisites and gates say."""
        if self._context.stopping:
            return self.withhold(Withheld(step, "blocked", "not run: the run was interrupted"))
        (step,) = self._secrets.resolve([step])
        self._context.emit(StepStarted(step.id, tuple(watched_changes)))
        result: StateResult
        if isinstance(step, RepositoryState):
            host = self._started().host
            refreshing = host.freshness.will_refresh(self._progress.package_states)
            result = host.sources.ensure(step, refreshing=refreshing)
            stale = bool(result.changes)
        else:
            result, stale = runner.run(step, self._context), step.refresh
        if self._packages and result.status != "unchanged":
            self._packages.host_changed(stale=stale)
        return self._results.add([step], [result])[step.id]

    def withhold(self, work: Withheld) -> StateResult:
        """Report a state that its requisites did not let run."""
        result = runner.not_run(work.state, work.status, work.reason)
        return self._results.add([work.state], [result])[work.state.id]

    def clean(self) -> None:
        """Delete the manager's downloaded packages and metadata, as an image build should."""
        try:
            self._started().host.clean()
        except ProviderError as error:
            self._context.errors.append(f"the downloads were not cleaned: {error}")

    def report(self) -> Report:
        """Of all that has finished so far. Works after closing too."""
        name = self._provider.name if isinstance(self._provider, Provider) else self._provider
        reboot = bool(self._packages and self._packages.host.reboot_required)
        run = self._recorder.number
        return self._results.report(name or "none", self._trouble, run, reboot_required=reboot)

    def close(self) -> None:
        """Waits for a transaction that is still under way, and completes the run's record."""
        self._closed = True
        if isinstance(self._provider, Provider):
            self._provider.close()
        if self._trouble:
            self._context.warn(self._trouble)
        self._recorder.save(finished=True)

    @property
    def _trouble(self) -> str:
        return self._packages.host.trouble if self._packages else ""

    def _started(self) -> PackageRunner:
        if self._closed:
            raise RuntimeError("the session is closed")
        if self._packages is None:
            if not isinstance(self._provider, Provider):
                self._provider = create(self._provider)
            host = Host(self._provider, self._context, self._recorder)
            self._packages = PackageRunner(host, self._progress, self._rules(host))
        return self._packages

    def _rules(self, host: Host) -> Rules:
        if not (locked := self._context.locked):
            return Rules()
        from pkgbatch.features.lockfile.lock_policies import (
            RequireLocked,  # most runs need not import it
        )

        locked.expect_system(host.family)
        return RequireLocked(host, locked, self._progress)
