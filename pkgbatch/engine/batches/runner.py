"""A `PackageRunner` checks package states, runs them in batches, and remembers what they did."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, count, takewhile
from typing import TYPE_CHECKING

from pkgbatch.engine.batches.answers import give_answers
from pkgbatch.engine.batches.checking import Checker
from pkgbatch.engine.batches.downloads import with_downloads
from pkgbatch.engine.batches.installation import Installation, Job, Terms
from pkgbatch.engine.batches.marks import marks_due, set_marks
from pkgbatch.engine.batches.prefetching import Prefetcher
from pkgbatch.engine.batches.requests import request_for
from pkgbatch.engine.batches.summary import result_of
from pkgbatch.engine.batches.updates import verify_updates
from pkgbatch.engine.batches.upgrade_exclusions import Pin, excluding, respecting
from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.plan_progress import PlanProgress
from pkgbatch.engine.transaction.audit import Auditor
from pkgbatch.engine.transaction.guards import Guards
from pkgbatch.engine.values import Failure, Ledger, Outcome, Outcomes, Request, UpgradeRequest
from pkgbatch.errors import PlanError, StartError
from pkgbatch.events import BatchStarted
from pkgbatch.plan.checks import contradiction_problems, opposed_states
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.advice import SETTLE_THE_CONFLICT
from pkgbatch.protocol.records import Options
from pkgbatch.providers import ProviderError
from pkgbatch.report import PackageResult
from pkgbatch.scheduling.options import first_batch, options_for, options_of
from pkgbatch.scheduling.scheduler import Scheduler

if TYPE_CHECKING:  # Most runs read no footprints, and need not import what does.
    from pkgbatch.footprints import Footprint, Share
    from pkgbatch.footprints.reading import FootprintReader


class PackageRunner:
    def __init__(
        self, host: Host, surveyor: Surveyor, progress: PlanProgress, policy: Policy
    ) -> None:
        self._host = host
        self._context = host.context
        self._surveyor = surveyor
        self._progress = progress
        self._policy = policy
        self._bootstrapped = host.start()
        self._checker = Checker(host, surveyor, policy)
        self.prefetcher = Prefetcher(host, surveyor.freshness, policy)
        self._achieved = Guards(host.admits)
        self._calls = count(1)
        self._pins: dict[str, Pin] = {}
        self._waiting: dict[str, tuple[Request, Outcome]] = {}
        """These states were checked, and need a transaction."""

    def scheduler(self, plan: Plan) -> Scheduler:
        host = self._host
        states = plan.graph.packages.values()
        try:
            if problems := contradiction_problems(plan.graph, host.family, host.disjoint):
                raise PlanError(problems)
            if len(set(map(options_of, states)) - {None}) < 2:
                return Scheduler(plan)
            named = (s for s in states if s.packages and not any(item.url for item in s.packages))
            found = host.inspect([request_for(state, host.family) for state in named])
        except ProviderError as error:
            raise StartError(str(error)) from None
        satisfied = [request.state.id for request, outcome in found.items() if outcome.met]
        return Scheduler(plan, host_recommends=self._host_recommends, likely_satisfied=satisfied)

    def check(self, states: Sequence[PackageState]) -> list[PackageResult]:
        """Finishes the states that need no transaction. The others wait for `install`."""
        host = self._host
        finished = {}
        for request, outcome in self._judge(states).items():
            own = [key for key in outcome.packages if key in self._bootstrapped]
            outcome = outcome.then(Outcome(changes={k: self._bootstrapped.pop(k) for k in own}))
            self._waiting.pop(request.state.id, None)
            if outcome.pending:
                self._waiting[request.state.id] = request, outcome
            else:
                finished[request] = outcome
        ledger = Ledger(finished)
        ledger.record(answered := give_answers(host, finished))
        sound = {r: o for r, o in finished.items() if not answered.get(r, Outcome()).failure}
        ledger.record(set_marks(host, sound, partial(marks_due, host, sound)))
        ledger.record(verify_updates(host, self._surveyor, self._policy, ledger))
        return self._results(ledger)

    def _judge(self, states: Sequence[PackageState]) -> Outcomes:
        call = next(self._calls)
        opposed: dict[str, str] = {}
        if not all(self._progress.knows(state.id) for state in states):  # No plan has vetted them.
            self._host.forget_database()
            opposed = opposed_states(states, self._host.family)
        self._pins.update({state.id: Pin(state) for state in states})
        requests = [self._request(state, call, opposed.get(state.id)) for state in states]
        outcomes = dict(self._checker.check([r for r in requests if not r.state.runs_last]))
        last = [request for request in requests if request.state.runs_last]
        if any(outcome.pending for outcome in outcomes.values()):
            outcomes.update({request: Outcome(failure=request.refusal) for request in last})
        elif last:
            outcomes.update(self._checker.check(last))
        return outcomes

    def _request(self, state: PackageState, call: int, conflict: str | None = None) -> Request:
        host = self._host
        request = request_for(state, host.family, call)
        try:
            host.require_keys(state)
            if conflict:
                return request.refused(Failure("conflict", conflict, advice=SETTLE_THE_CONFLICT))
            if request.refusal:
                return request
            request = with_downloads(request, host, self._policy)
            pins = chain(map(Pin, self._progress.package_states), self._pins.values())
            return self._policy.constrain(respecting(pins, request, host.family))
        except ProviderError as error:
            return request.refused(Failure.of_error(error))

    def packages_of(self, states: Sequence[PackageState]) -> dict[str, list[str]]:
        """Maps each state's id to the packages that it names, whether or not it is to run."""
        # What `latest` stands for is known without asking which version is the latest.
        plain = (s if s.removes else s.model_copy(update={"ensure": "installed"}) for s in states)
        found = dict(self._host.inspect([self._request(state, call=0) for state in plain]))
        if unsure := [request for request, outcome in found.items() if outcome.having("unsure")]:
            with self._host.reading():
                found.update(self._surveyor.load(unsure, Options(), self._policy))
        return {request.state.id: outcome.named for request, outcome in found.items()}

    def install(self, states: Sequence[PackageState]) -> Iterator[PackageResult]:
        waiting = self._waiting
        progress = self._progress
        if new := [s for s in states if s.id not in waiting or waiting[s.id][0].state != s]:
            yield from self.check(new)
        while pending := [state for state in states if state.id in waiting]:
            batch = first_batch(pending, self._host_recommends)
            self._context.emit(BatchStarted(tuple(state.id for state in batch)))
            outcomes = dict(waiting.pop(state.id) for state in batch)
            options = options_for(batch)
            now = {state.id for state in batch}
            later = (state for state in progress.worth_downloading() if state.id not in now)
            upcoming = self.prefetcher.upcoming(options, later)
            more = progress.more_after(batch)
            job = Job(outcomes, options, progress.repository_steps, upcoming, more)
            done = self._run(job)
            ledger = Ledger({r: self._upgrade_the_rest(r, o, job) for r, o in done.items()})
            ledger.record(verify_updates(self._host, self._surveyor, self._policy, ledger))
            yield from self._finish(ledger)

    def run_alone(self, request: Request, options: Options) -> Outcome:
        """Runs a request that a feature has made, in a transaction of its own."""
        self._context.emit(BatchStarted((request.state.id,)))
        ledger = Ledger(self._run(Job({request: Outcome()}, options, {}, (), more=True)))
        ledger.record(self._policy.finished(ledger))
        return ledger[request]

    def _run(self, job: Job) -> Outcomes:
        """Runs one batch under the policy."""
        removals = (outcome for request, outcome in self._waiting.values() if request.state.removes)
        auditor = self._auditor({key for outcome in removals for key in outcome.packages})
        return Installation(self._surveyor, auditor, job).run()

    def _auditor(self, removed_later: Collection[str], *, may_steer: bool = True) -> Auditor:
        return Auditor(
            self._host,
            self._surveyor.outages,
            self._policy,
            self._achieved,
            self._progress.follows,
            removed_later,
            may_steer,
        )

    def _upgrade_the_rest(self, request: Request, outcome: Outcome, job: Job) -> Outcome:
        """One bad package fails an upgrade, but must not leave the others unpatched."""
        excluded: set[str] = set()
        while isinstance(request, UpgradeRequest) and not excluded.issuperset(outcome.culprits):
            excluded.update(outcome.culprits)
            rest = excluding(request, [(key, "it failed") for key in sorted(excluded)])
            outcome = outcome.then(self._run(job._replace(outcomes={rest: Outcome()}))[rest])
        return outcome

    def install_in_order(
        self, states: Sequence[PackageState], later: Sequence[PackageState], terms: Terms
    ) -> list[PackageResult]:
        batch = self._leading(states)
        self._context.emit(BatchStarted(tuple(state.id for state in batch)))
        rest = [*states[len(batch) :], *later]
        return self._finish(Ledger(self._run_in_order(batch, rest, terms)))

    def footprints(self, states: Sequence[PackageState]) -> dict[str, Footprint]:
        found: dict[str, Footprint] = {}
        nothing = self._footprint_reader.footprint(())

        def read(shares: Sequence[Share]) -> int:
            found.update((share.id, share.footprint) for share in shares)
            # A dry run only simulates the transaction, and later states then count on it.
            return len(shares) if self._context.dry_run else 0

        while states:
            outcomes = self._run_in_order(self._leading(states), (), Terms(read), more=True)
            found |= {r.state.id: nothing for r, o in outcomes.items() if o.met} | found
            settled = {request.state.id for request in outcomes} | found.keys()
            states = [state for state in states[1:] if state.id not in settled]
        return found

    def _leading(self, states: Sequence[PackageState]) -> list[PackageState]:
        compatible = {state.id for state in first_batch(states, self._host_recommends)}
        return list(takewhile(lambda state: state.id in compatible, states))

    def _run_in_order(
        self,
        batch: Sequence[PackageState],
        rest: Sequence[PackageState],
        terms: Terms,
        *,
        more: bool = False,
    ) -> Outcomes:
        from pkgbatch.engine.batches.in_order import InOrderInstallation

        call = next(self._calls)
        requests = (self._request(state, call) for state in batch)
        outcomes = {request: Outcome(failure=request.refusal) for request in requests}
        options = options_for(batch)
        upcoming = self.prefetcher.upcoming(options, rest)
        job = Job(outcomes, options, {}, upcoming, more or bool(rest))
        auditor = self._auditor((), may_steer=False)
        reader = self._footprint_reader
        return InOrderInstallation(self._surveyor, auditor, job, terms, reader).run()

    @cached_property
    def _footprint_reader(self) -> FootprintReader:
        from pkgbatch.footprints.reading import FootprintReader

        return FootprintReader(self._host.family)

    def host_changed(self, *, stale: bool) -> None:
        self._surveyor.freshness.host_changed(stale=stale)
        self._host.release(more=self._progress.more_after(()))

    def _finish(self, ledger: Ledger) -> list[PackageResult]:
        ledger.record(give_answers(self._host, ledger))
        return self._results(ledger)

    def _results(self, ledger: Ledger) -> list[PackageResult]:
        ledger.record(self._policy.finished(ledger))
        self._achieved.add(ledger)
        self._pins.update({r.state.id: Pin(r.state, o.packages) for r, o in ledger.items()})
        return [result_of(request, outcome, self._context) for request, outcome in ledger.items()]

    def _host_recommends(self) -> bool | None:
        with suppress(ProviderError):  # The batch will say why.
            return self._host.recommends()
        return None
