"""Takes package states from their first check to their results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

from pkgbatch.engine.admission import admit
from pkgbatch.engine.audit import Auditor
from pkgbatch.engine.batch import BatchRun
from pkgbatch.engine.failure import Failure
from pkgbatch.engine.goal import Goal, all_wants, fail, hand_out
from pkgbatch.engine.guards import Guards
from pkgbatch.engine.host import Host
from pkgbatch.engine.marks import set_marks
from pkgbatch.engine.repositories import repository_steps
from pkgbatch.engine.wants import wants_of
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import PackageState
from pkgbatch.providers.interface import ProviderError
from pkgbatch.providers.records import Want
from pkgbatch.report import Change
from pkgbatch.scheduling.options import options_of
from pkgbatch.scheduling.requisites import CONDITIONAL
from pkgbatch.scheduling.scheduler import Batch, Scheduler

_MAX_PREFETCHED_WANTS = 1000


class Packages:
    def __init__(self, plan: Plan, host: Host, bootstrapped: Mapping[str, Change]) -> None:
        """`bootstrapped` has what installing the bindings changed."""
        self._plan = plan
        self._host = host
        self._bootstrapped = dict(bootstrapped)
        self._achieved = Guards()
        steps = repository_steps(plan._graph)
        self._unchecked = {
            state.id: self._goal(state, steps.get(state.id))
            for state in plan.states
            if isinstance(state, PackageState)
        }
        self._waiting: dict[str, Goal] = {}
        self.trouble = ""
        """What was wrong with the package database when it was last read."""

    def _goal(self, state: PackageState, step: str | None) -> Goal:
        try:
            return Goal(state, wants_of(self._plan, state, self._host.provider.family), step)
        except ValueError as error:
            return Goal(state, [], failure=Failure("unsupported", str(error)))

    def scheduler(self) -> Scheduler:
        """With several sets of options, it pays to tell the scheduler about this host."""
        goals, provider = list(self._unchecked.values()), self._host.provider
        if len({options_of(goal.state) for goal in goals} - {None}) < 2:
            return Scheduler(self._plan)
        hand_out(goals, provider.inspect(all_wants(goals)))
        satisfied = [goal.state.id for goal in goals if goal.met]
        return Scheduler(
            self._plan, host_recommends=provider.recommends(), likely_satisfied=satisfied
        )

    def forget(self, state_id: str) -> None:
        self._unchecked.pop(state_id, None)

    def check(self, states: Sequence[PackageState]) -> list[Goal]:
        """The goals that are finished without a transaction."""
        goals = [self._unchecked.pop(state.id) for state in states]
        with _failing_on_error(goals):
            admit(self._host, goals)
        for goal in goals if self._bootstrapped else ():
            for key in filter(self._bootstrapped.__contains__, goal.packages):
                goal.changes[key] = self._bootstrapped.pop(key)
        self._waiting.update((goal.state.id, goal) for goal in goals if goal.pending)
        finished = [goal for goal in goals if not goal.pending]
        if finished:
            with _failing_on_error(finished):
                set_marks(self._host, finished, self._host.database)
                self.trouble = self._host.database.trouble
        return self._guarded(finished)

    def run(self, batch: Batch) -> list[Goal]:
        host = self._host
        goals = [self._waiting.pop(state.id) for state in batch.states]
        doomed = {
            key for goal in self._waiting.values() if goal.state.removes for key in goal.packages
        }
        auditor = Auditor(host, self._plan._graph, self._achieved, doomed)
        with _failing_on_error(goals):
            before = host.database
            upcoming = self._upcoming(batch)
            BatchRun(host, auditor, batch, goals, upcoming, last=not self._states_remain).run()
            set_marks(host, goals, before)
            self.trouble = host.database.trouble
        self._release()
        return self._guarded(goals)

    def step_ran(self, *, stale: bool) -> None:
        self._host.freshness.host_changed(stale=stale)
        if self._states_remain:
            self._release()

    @property
    def _states_remain(self) -> bool:
        return bool(self._unchecked or self._waiting)

    def _release(self) -> None:
        with suppress(ProviderError):  # the next state that needs the provider will say why
            if self._states_remain:
                self._host.provider.expect_more()
            self._host.release()

    def _guarded(self, goals: list[Goal]) -> list[Goal]:
        for goal in goals:
            if not goal.failure:
                self._achieved.add(goal)
        return goals

    def _upcoming(self, batch: Batch) -> list[Want]:
        """What later batches with these options will want, if all goes well."""
        if not self._host.context.prefetch:
            return []
        graph = self._plan._graph
        wants = (
            want
            for goal in (*self._waiting.values(), *self._unchecked.values())
            if not (goal.state.onlyif or goal.state.unless or goal.state.removes)
            and goal.state.from_repo == batch.from_repo
            and goal.state.recommends in (batch.recommends, None)
            and CONDITIONAL.isdisjoint(graph.requisites[graph.position[goal.state.id]])
            for want in goal.wants
            if want.kind == "name"
        )
        return list(islice(wants, _MAX_PREFETCHED_WANTS))


@contextmanager
def _failing_on_error(goals: Sequence[Goal]) -> Iterator[None]:
    try:
        yield
    except ProviderError as error:
        fail([goal for goal in goals if not goal.failure], Failure.of_error(error))
