"""Checks package states and installs them in batches, and remembers what they achieved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count, islice, takewhile
from typing import TYPE_CHECKING

from pkgbatch.engine.batches.answers import give_answers
from pkgbatch.engine.batches.checking import check
from pkgbatch.engine.batches.downloads import with_downloads
from pkgbatch.engine.batches.installation import Installation, Job
from pkgbatch.engine.batches.marks import marks_due, set_marks
from pkgbatch.engine.batches.updates import verify_updates
from pkgbatch.engine.batches.upgrade_exclusions import Claim, claim_of, sparing, with_spared
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.plan_progress import PlanProgress
from pkgbatch.engine.transaction.audit import Auditor, Rules
from pkgbatch.engine.transaction.guards import Guards
from pkgbatch.engine.values.failure import Failure
from pkgbatch.engine.values.outcome import Ledger, Outcome, Outcomes, result_of
from pkgbatch.engine.values.request import Request
from pkgbatch.errors import PlanError, StartError
from pkgbatch.events import BatchStarted
from pkgbatch.plan.checks import contradiction_problems, opposed_states
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.records import Options
from pkgbatch.providers import ProviderError, Want
from pkgbatch.report import PackageResult
from pkgbatch.scheduling.options import first_batch, options_for, options_of
from pkgbatch.scheduling.scheduler import Scheduler

if TYPE_CHECKING:  # Most runs read no footprints, and need not import what does.
    from pkgbatch.footprints import Admit, Footprint, Share
    from pkgbatch.footprints.reading import FootprintReader

_MAX_PREFETCHED_WANTS = 1000


class PackageRunner:
    def __init__(self, host: Host, progress: PlanProgress, rules: Rules) -> None:
        self.host, self._rules = host, rules
        self._bootstrapped = host.start()
        self._context, self._progress = host.context, progress
        self._achieved = Guards(self.host.admits)
        self._calls = count(1)
        self._reader: FootprintReader | None = None
        self._claims: dict[str, Claim] = {}
        self._waiting: dict[str, tuple[Request, Outcome]] = {}
        """The states that were checked, and need a transaction."""

    def scheduler(self, plan: Plan) -> Scheduler:
        host, states = self.host, plan.graph.packages.values()
        try:
            if problems := contradiction_problems(plan.graph, host.family, host.disjoint):
                raise PlanError(problems)
            if len(set(map(options_of, states)) - {None}) < 2:
                return Scheduler(plan)
            named = (s for s in states if s.packages and not any(item.url for item in s.packages))
            found = host.inspect([Request.of(state, host.family) for state in named])
        except ProviderError as error:
            raise StartError(str(error)) from None
        satisfied = [request.state.id for request, outcome in found.items() if outcome.met]
        return Scheduler(plan, host_recommends=self._host_recommends, likely_satisfied=satisfied)

    def check(self, states: Sequence[PackageState]) -> list[PackageResult]:
        host, call = self.host, next(self._calls)
        opposed: dict[str, str] = {}
        if not all(self._progress.knows(state.id) for state in states):  # no plan vouches for them
            host.forget_database()
            opposed = opposed_states(states, host.family)
        self._claims.update({s.id: (s, ()) for s in states})
        requests = [self._request(state, call, opposed.get(state.id)) for state in states]
        outcomes = dict(check(host, [r for r in requests if not r.state.autoremove]))
        # What is unused is known only once the others have run.
        tidying = [request for request in requests if request.state.autoremove]
        if any(outcome.pending for outcome in outcomes.values()):
            outcomes.update({request: Outcome(failure=request.refusal) for request in tidying})
        elif tidying:
            outcomes.update(check(host, tidying))
        finished = {}
        for request, outcome in outcomes.items():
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
        ledger.record(verify_updates(host, ledger.outcomes))
        return self._results(ledger.outcomes)

    def _request(self, state: PackageState, call: int, conflict: str | None = None) -> Request:
        host = self.host
        if unsupported := host.why_unsupported(state):
            return Request(state, (), call, Failure("unsupported", unsupported))
        planned = ((other, ()) for other in self._progress.package_states)
        request = with_downloads(Request.of(state, host.family, call, conflict), host)
        request = sparing(request, chain(planned, self._claims.values()), host.family)
        return self._rules.constrain(request)

    def install(self, states: Sequence[PackageState]) -> Iterator[PackageResult]:
        waiting, progress = self._waiting, self._progress
        if new := [s for s in states if s.id not in waiting or waiting[s.id][0].state != s]:
            yield from self.check(new)
        while pending := [state for state in states if state.id in waiting]:
            batch = first_batch(pending, self._host_recommends)
            self._context.emit(BatchStarted(tuple(state.id for state in batch)))
            outcomes, options = dict(waiting.pop(state.id) for state in batch), options_for(batch)
            now = {state.id for state in batch}
            later = (state for state in progress.sure_to_run() if state.id not in now)
            upcoming, more = self._upcoming(options, later), progress.more_after(batch)
            job = Job(outcomes, options, progress.repository_steps, upcoming, more)
            removed_later = {k for r, o in waiting.values() if r.state.removes for k in o.packages}
            auditor = Auditor(
                self.host, self._achieved, progress.follows, removed_later, self._rules
            )
            done = Installation(self.host, auditor, job).run()
            ledger = Ledger(
                {r: self._upgrade_the_rest(r, o, auditor, job) for r, o in done.items()}
            )
            ledger.record(verify_updates(self.host, ledger.outcomes))
            yield from self._finish(ledger.outcomes)

    def _upgrade_the_rest(
        self, request: Request, outcome: Outcome, auditor: Auditor, job: Job
    ) -> Outcome:
        """One bad package fails an upgrade, but must not leave the others unpatched."""
        spared: set[str] = set()
        while request.state.upgrade and not spared.issuperset(outcome.culprits):
            spared.update(outcome.culprits)
            rest = with_spared(request, [(key, "it failed") for key in sorted(spared)])
            again = Installation(self.host, auditor, job._replace(outcomes={rest: Outcome()}))
            outcome = outcome.then(again.run()[rest])
        return outcome

    def install_in_order(
        self, states: Sequence[PackageState], later: Sequence[PackageState], admit: Admit | None
    ) -> list[PackageResult]:
        batch = self._leading(states)
        self._context.emit(BatchStarted(tuple(state.id for state in batch)))
        return self._finish(self._run_in_order(batch, [*states[len(batch) :], *later], admit))

    def footprints(self, states: Sequence[PackageState]) -> dict[str, Footprint]:
        found: dict[str, Footprint] = {}
        nothing = self._footprint_reader().footprint(())

        def read(shares: Sequence[Share]) -> int:
            found.update((share.id, share.footprint) for share in shares)
            # A dry run only imagines the transaction, and later states then count on it.
            return len(shares) if self._context.dry_run else 0

        while states:
            outcomes = self._run_in_order(self._leading(states), (), read, more=True)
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
        admit: Admit | None,
        *,
        more: bool = False,
    ) -> Outcomes:
        from pkgbatch.engine.batches.in_order import InOrderInstallation
        from pkgbatch.footprints import in_order

        host, call = self.host, next(self._calls)
        requests = (self._request(state, call) for state in batch)
        outcomes = {request: Outcome(failure=request.refusal) for request in requests}
        options = options_for(batch)
        job = Job(outcomes, options, {}, self._upcoming(options, rest), more or bool(rest))
        auditor = Auditor(
            host, self._achieved, self._progress.follows, (), self._rules, may_steer=False
        )
        return InOrderInstallation(
            host, auditor, job, admit or in_order, self._footprint_reader()
        ).run()

    def _footprint_reader(self) -> FootprintReader:
        from pkgbatch.footprints.reading import FootprintReader

        self._reader = self._reader or FootprintReader(self.host.family)
        return self._reader

    def host_changed(self, *, stale: bool) -> None:
        self.host.freshness.host_changed(stale=stale)
        self.host.release(more=self._progress.more_after(()))

    def _finish(self, outcomes: Outcomes) -> list[PackageResult]:
        ledger = Ledger(outcomes)
        ledger.record(give_answers(self.host, outcomes))
        return self._results(ledger.outcomes)

    def _results(self, outcomes: Outcomes) -> list[PackageResult]:
        ledger = Ledger(outcomes)
        ledger.record(self._rules.finished(outcomes))
        outcomes = ledger.outcomes
        self._achieved.add(outcomes)
        self._claims.update({r.state.id: claim_of(r, o) for r, o in outcomes.items()})
        return [result_of(r, o, dry_run=self._context.dry_run) for r, o in outcomes.items()]

    def _host_recommends(self) -> bool | None:
        with suppress(ProviderError):  # the batch will say why
            return self.host.recommends()
        return None

    def _upcoming(self, options: Options, later: Iterable[PackageState]) -> list[Want]:
        """What later batches with these options will want, if all goes well."""
        wants = (
            want
            for state in (later if self._context.prefetch else ())
            if not state.removes
            if state.from_repo == options.from_repo
            and state.recommends in (options.recommends, None)
            for want in Request.of(state, self.host.family).wants
            if want.kind == "name"
        )
        return list(islice(wants, _MAX_PREFETCHED_WANTS))
