"""A `Session` is one run on one host, for a caller that has its own loop."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, takewhile
from typing import TYPE_CHECKING, TypeVar

from pkgbatch.engine.batches.installation import Terms
from pkgbatch.engine.batches.runner import PackageRunner
from pkgbatch.engine.context import Context, Flag, RefreshPolicy, repository_names
from pkgbatch.engine.core import Engine, Ran
from pkgbatch.engine.hooks import Policy
from pkgbatch.events import Event
from pkgbatch.features.extras import extras_of
from pkgbatch.features.foreign_architectures import add_architectures
from pkgbatch.features.history.recorder import HistoryRecorder
from pkgbatch.features.modularity.module_runner import run_module_state
from pkgbatch.features.repositories.keeper import RepositoryKeeper
from pkgbatch.features.steps.custom import CustomStep
from pkgbatch.features.steps.gates import closed_gate
from pkgbatch.features.steps.step_runner import StepRunner
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import (
    ArchitectureState,
    ModuleState,
    PackageState,
    RepositoryState,
    Step,
)
from pkgbatch.plan.written import WrittenState, WrittenStates, package_states, states_of
from pkgbatch.providers import Provider, ProviderError
from pkgbatch.report import Extra, PackageResult, Report, StateResult
from pkgbatch.scheduling.scheduler import Scheduler, Withheld

if TYPE_CHECKING:
    from pkgbatch.features.lockfile.lock_format import Lock
    from pkgbatch.footprints import Admit, Footprint
    from pkgbatch.inventory import Inventory

AnySession = TypeVar("AnySession", bound="Session")


class Session:
    """A session remembers, across calls, what its states achieved. It holds no lock between calls.

    `provider` is a name, or an instance that the session then closes; by default the host's own.
    `steps` serves `use:` by name, ahead of step files. Once `stop` (such as a `threading.Event`)
    is set, a running transaction finishes and nothing new starts. `strict` makes warnings
    about the host failures, `locked` allows only a lock's builds, and `history` records the run.
    With `allow_downgrades`, a lock may take back packages that no state pins. The run goes on
    without those of `ignore_repositories` that cannot be read. `archives` is a folder or a URL
    with the lock's files. An `undoable` run keeps every version that it takes away.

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
        archives: str | os.PathLike[str] | None = None,
        undoable: bool = False,
    ) -> None:
        if archives is not None and not locked:
            raise ValueError("archives needs locked, whose checksums vouch for the files")
        if undoable and not history:
            raise ValueError("an undoable run needs its history")
        self._context = context = Context(
            dry_run=dry_run,
            refresh=refresh,
            lock_timeout=lock_timeout,
            bootstrap=bootstrap,
            prefetch=prefetch and archives is None,  # It would go to the repositories.
            decompress=decompress,
            strict=strict,
            ignore_repositories=repository_names(ignore_repositories),
            on_event=on_event,
            stop=stop,
        )
        self._locked = locked
        self._allow_downgrades = allow_downgrades
        self._steps = StepRunner(context, steps or {}, on_output)
        self._repositories = RepositoryKeeper()
        self._archives = archives
        self._undoable = undoable
        builds = [package.build for package in locked.packages] if locked else []
        self._recorder = HistoryRecorder(
            context, self.report, wanted=history, undoable=undoable, locked=builds
        )
        self._engine = Engine(provider, context, self._recorder, self._repositories)
        self._closed = False

    def __enter__(self: AnySession) -> AnySession:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._started()
            on_failure.pop_all()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def query(self, names: Iterable[str] | None = None, *, upgradable: bool = False) -> Inventory:
        """Describes the packages of these names or patterns, and by default the installed ones.

        With `upgradable`, it has only those that the native tool lists as upgrades. It changes
        nothing and needs no root. Raises `QueryError` if a repository cannot be read.
        """
        from pkgbatch.features.querying import query  # Few runs need its model.

        self._require_open()
        return query(self._engine, names, upgradable=upgradable)

    def check(self, states: WrittenStates) -> dict[str, PackageResult]:
        """Finishes the states that need no transaction, marks included, and returns only those."""
        given = package_states(states)
        return {} if self._context.stopping else self._finish(given, PackageRunner.check)

    def install(self, states: WrittenStates) -> dict[str, PackageResult]:
        """Finishes all the states, in as few transactions as their options allow."""
        return self._finish(package_states(states), PackageRunner.install)

    def install_in_order(
        self,
        states: WrittenStates,
        later: WrittenStates = (),
        *,
        admit: Admit | None = None,
        download_limit: int | None = None,
    ) -> dict[str, PackageResult]:
        """Finishes, and returns, the leading states that one transaction can serve in order.

        The result is exactly that of one native command for each. Meanwhile it downloads for the
        `later` states.

        Once the archives are at hand, `admit` says how many of the proposed states may run.
        By default that is `pkgbatch.footprints.in_order`. With a `download_limit`, the first state
        waits for no more than that many bytes of the others' archives.
        """
        if download_limit is not None and download_limit < 0:
            raise ValueError(f"download_limit must be a number of bytes, not {download_limit}")
        written = package_states(states)
        given = self._engine.secrets.resolve(takewhile(lambda s: not s.why_skipped, written))
        if not given:
            return self.install(written[:1])
        terms = Terms(admit, download_limit)
        results = self._started().install_in_order(given, _applicable(later), terms)
        finished = {result.id for result in results}
        return self._engine.finish([state for state in given if state.id in finished], results)

    def prefetch(self, states: WrittenStates) -> None:
        """Starts downloading for states that are to come, in their order, and returns at once.

        Only the first call counts, and only if no transaction has come before it.
        """
        self._started().prefetcher.start_early(_applicable(states))

    def footprints(self, states: WrittenStates) -> dict[str, Footprint]:
        """Downloads the states' archives and reads them, but installs nothing.

        A state that cannot be solved is missing. A dry run reads only what is on the host already.
        """
        given = self._engine.secrets.resolve(_applicable(states))
        return self._started().footprints(given) if given else {}

    def host_changed(self, stale: bool = True) -> None:
        """Notes that the caller has changed the host, and with `stale` its repositories too."""
        self._started().host_changed(stale=stale)
        if stale:
            self._engine.repositories_changed()

    def schedule(self, plan: Plan) -> Scheduler:
        """Returns a scheduler that knows this host.

        Knowing the plan, the session downloads ahead, and lets only requisites order states.
        Raises `PlanError` if versions contradict on this host, or if a secret cannot be read.
        """
        self._engine.expect(plan)
        if self._locked or not all(isinstance(state, Step) for state in plan.graph.applicable):
            self._started()
        if self._locked:
            self._locked.require_plan(plan, self._engine.host.family)
        return self._engine.scheduler(plan)

    def extras(self, plan: Plan) -> dict[str, list[Extra]]:
        """Maps each package that the host wants or holds, where the plan does not, to which it is.

        If that cannot be found out, the run has an error.
        """
        runner = self._started()
        try:
            return extras_of(plan, self._engine.host, runner)
        except ProviderError as error:
            self._context.fail(f"cannot tell what the host has beyond the plan: {error}")
            return {}

    def gate(self, states: WrittenStates) -> dict[str, StateResult]:
        """Evaluates gates. It finishes the states that one stops, and returns only those."""
        written = states_of(states)
        given = self._engine.secrets.resolve(s for s in written if not s.why_skipped)
        results = (closed_gate(state, self._context) for state in given)
        return self._engine.finish(written, filter(None, results))

    def run(self, step: WrittenState, watched_changes: Sequence[str] = ()) -> StateResult:
        """Runs one state of any kind, whatever its requisites and gates say."""
        (step,) = states_of([step])
        if isinstance(step, PackageState):
            return self.install([step])[step.id]
        if why := step.why_skipped:
            return self.withhold(Withheld(step, "skipped", why))
        if isinstance(step, ArchitectureState):
            return self._engine.run_alone(step, self._run_architectures, watched_changes)
        if isinstance(step, ModuleState):
            return self._engine.run_alone(step, self._run_module, watched_changes)
        if isinstance(step, RepositoryState):
            return self._engine.run_alone(step, self._run_repository, watched_changes)
        if self._engine.packages:
            later = self._engine.progress.worth_downloading()
            self._engine.packages.prefetcher.start_early(later, before=step)
        return self._engine.run_alone(step, self._steps.run, watched_changes)

    def withhold(self, work: Withheld) -> StateResult:
        """Reports a state that its requisites did not let run."""
        return self._engine.withhold(work)

    def clean(self) -> None:
        """Deletes the manager's downloaded packages and metadata, as an image build should."""
        try:
            self._started()
            self._engine.host.clean()
            self._recorder.old.cached.clear()  # A dry run has left the files.
        except ProviderError as error:
            self._context.errors.append(f"the downloads were not cleaned: {error}")

    def report(self) -> Report:
        """Reports on all that has finished so far. It works after closing too."""
        return self._engine.report()

    def close(self) -> None:
        """Waits for a transaction that is still under way, and completes the run's record."""
        self._closed = True
        self._engine.close()

    def _finish(
        self,
        states: Sequence[PackageState],
        run: Callable[[PackageRunner, Sequence[PackageState]], Iterable[PackageResult]],
    ) -> dict[str, PackageResult]:
        """Runs the states that are meant for this host, and reports the others as skipped."""
        reasons = {state.id: why for state in states if (why := state.why_skipped)}
        given = self._engine.secrets.resolve(state for state in states if state.id not in reasons)
        skipped = (PackageResult(id=k, status="skipped", comment=why) for k, why in reasons.items())
        return self._engine.finish(
            states, chain(skipped, run(self._started(), given) if given else ())
        )

    def _run_architectures(self, state: ArchitectureState) -> Ran:
        self._started()
        return add_architectures(self._engine.host, state)

    def _run_repository(self, state: RepositoryState) -> Ran:
        self._started()
        return self._repositories.run(self._engine, state)

    def _run_module(self, state: ModuleState) -> Ran:
        self._started()
        return run_module_state(self._engine, state)

    def _require_open(self) -> None:
        if self._closed:
            raise RuntimeError("the session is closed")

    def _started(self) -> PackageRunner:
        self._require_open()
        return self._engine.packages or self._engine.start(self._policy())

    def _policy(self) -> Policy:
        host, progress = self._engine.host, self._engine.progress
        if self._undoable:
            host.require_from_start("archives", "undoable runs")
        if not self._locked:
            return Policy()
        # Few runs need these.
        from pkgbatch.features.lockfile.lock_policies import RequireLocked

        if self._archives is None:
            return RequireLocked(host, self._locked, progress, self._allow_downgrades)
        from pkgbatch.features.archives.supplier import Supplier, place_of
        from pkgbatch.features.lockfile.lock_archives import FromArchives

        supplier = Supplier(place_of(self._archives), host)
        self._recorder.old.archives = supplier.folder
        return FromArchives(host, self._locked, progress, self._allow_downgrades, supplier)


def _applicable(states: WrittenStates) -> list[PackageState]:
    return [state for state in package_states(states) if not state.why_skipped]
