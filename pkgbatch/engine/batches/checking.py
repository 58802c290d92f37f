"""A `Checker` finds the requests that need no transaction. It loads metadata only if it must."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.freshness import Refresh
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.transaction.recovery import inspect_after_repair
from pkgbatch.engine.values import Failure, Ledger, Outcome, Outcomes, Request, failed
from pkgbatch.protocol.records import Options
from pkgbatch.providers import ProviderError


class Checker:
    def __init__(self, host: Host, surveyor: Surveyor, policy: Policy) -> None:
        self._host = host
        self._surveyor = surveyor
        self._policy = policy

    def check(self, requests: Sequence[Request]) -> Outcomes:
        """Judges the requests. One that comes back pending needs a transaction."""
        host = self._host
        try:
            ledger = Ledger(host.inspect(requests))
        except ProviderError as error:
            return failed(requests, Failure.of_error(error))
        # Where there is work, its batch will do the repairing and the refreshing.
        has_work = any(outcome.having("unmet") for outcome in ledger.values())
        if host.database.interrupted and not has_work:
            with suppress(ProviderError), host.transaction() as transaction:  # The report warns.
                ledger.record(inspect_after_repair(transaction, requests))
        refusals = {r: r.refusal or o.failure_of("refused") for r, o in ledger.items()}
        ledger.record({r: Outcome(failure=cause) for r, cause in refusals.items() if cause})

        undecided = defaultdict(list)
        of_unknown_origin = defaultdict(list)
        for request, outcome in ledger.items():
            if outcome.having("unsure") and not outcome.having("unmet", "refused"):
                undecided[_options_of(request)].append(request)
            elif outcome.met and request.state.from_repo and not request.state.removes:
                of_unknown_origin[_options_of(request)].append(request)
        for group in undecided.values():
            ledger.record(self._decide(group))
        for group in of_unknown_origin.values():
            with suppress(ProviderError):  # Only a note depends on it.
                ledger.record(self._survey(group, lambda: "never"))
        must_refresh = host.context.refresh == "always" and self._surveyor.freshness.stale
        if must_refresh and not ledger.pending:
            try:
                self._survey([], lambda: "always")
            except ProviderError as error:
                host.context.errors.append(f"the metadata was not refreshed: {error}")
        return ledger

    def _decide(self, requests: Sequence[Request]) -> Outcomes:
        freshness = self._surveyor.freshness
        latest = [request for request in requests if request.wants_newest]
        try:
            if latest:
                found = self._survey(requests, lambda: freshness.refresh_for(latest))
            else:
                # A state that may be merely `installed` already is no reason to touch the network,
                # unless a repository is unknown that might have a real package of its name.
                found = self._survey(requests, lambda: "never")
                has_names = any(request.names_packages for request in requests)
                if self._surveyor.outages.missing and freshness.is_allowed and has_names:
                    found = self._survey(requests, lambda: "if missing")
        except ProviderError as error:
            others = [request for request in requests if latest and not request.wants_newest]
            lost = failed(latest or requests, Failure.of_error(error))
            return {**lost, **self._decide(others)} if others else lost
        return {r: self._despite_outages(r, o) if o.met else o for r, o in found.items()}

    def _despite_outages(self, request: Request, outcome: Outcome) -> Outcome:
        """The metadata says that the request is met, but some of the metadata may be missing."""
        outages = self._surveyor.outages
        if not outages.missing or request.state.removes or request.wants_newest:
            return outcome
        if outages.required:
            failure = Failure.of_error(
                outages.error("a better match may be out of reach", outages.required)
            )
            return outcome._replace(failure=failure)
        note = "a repository could not be read, and may have a better match"
        return outcome._replace(notes=(note,))

    def _survey(self, requests: Sequence[Request], refresh: Callable[[], Refresh]) -> Outcomes:
        """Surveys requests that have the same options, and again while a repository is busy."""
        options = _options_of(requests[0]) if requests else Options()
        found = None
        while found is None and not self._host.context.stopping:
            with self._host.reading():
                found = self._surveyor.survey(requests, options, refresh(), self._policy)
        return found or {}


def _options_of(request: Request) -> Options:
    """Returns only the options that decide which packages are on offer."""
    return Options(from_repo=request.state.from_repo, allow_excluded=request.state.allow_excluded)
