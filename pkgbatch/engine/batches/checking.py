"""Finds the states that need no transaction, loading metadata only if the database cannot tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.transaction.recovery import inspect_after_repair
from pkgbatch.engine.values.failure import Failure
from pkgbatch.engine.values.outcome import Ledger, Outcome, Outcomes, failed
from pkgbatch.engine.values.request import Request
from pkgbatch.protocol.records import ONLY_IF_MISSING, Options
from pkgbatch.providers import ProviderError


def check(host: Host, requests: Sequence[Request]) -> Outcomes:
    """A request that comes back pending needs a transaction."""
    try:
        ledger = Ledger(host.inspect(requests))
    except ProviderError as error:
        return failed(requests, Failure.of_error(error))
    # Where there is work, its batch will do the repairing and the refreshing.
    if host.database.interrupted and not any(o.having("unmet") for o in ledger.outcomes.values()):
        with suppress(ProviderError), host.transaction() as transaction:  # the report warns
            ledger.record(inspect_after_repair(transaction, requests))
    refusals = {r: r.refusal or o.failure_of("refused") for r, o in ledger.outcomes.items()}
    ledger.record({request: Outcome(failure=cause) for request, cause in refusals.items() if cause})

    undecided, of_unknown_origin = defaultdict(list), defaultdict(list)
    for request, outcome in ledger.outcomes.items():
        if outcome.having("unsure") and not outcome.having("unmet", "refused"):
            undecided[_scope_of(request)].append(request)
        elif outcome.met and request.state.from_repo and not request.state.removes:
            of_unknown_origin[_scope_of(request)].append(request)
    for group in undecided.values():
        ledger.record(_decide(host, group))
    for group in of_unknown_origin.values():
        with suppress(ProviderError):  # only a note depends on it
            ledger.record(_survey(host, group, lambda: None))
    if host.context.refresh == "always" and host.freshness.stale and not ledger.pending:
        try:
            _survey(host, [], lambda: 0)
        except ProviderError as error:
            host.context.errors.append(f"the metadata was not refreshed: {error}")
    return ledger.outcomes


def _scope_of(request: Request) -> Options:
    return Options(from_repo=request.state.from_repo, allow_excluded=request.state.allow_excluded)


def _decide(host: Host, requests: Sequence[Request]) -> Outcomes:
    latest = [request for request in requests if request.wants_newest]
    try:
        if latest:
            found = _survey(host, requests, lambda: host.freshness.max_age(latest))
        else:
            # A state that may be merely `installed` already is no reason to touch the network,
            # unless a repository is unknown that might have a real package of its name.
            found = _survey(host, requests, lambda: None)
            if (
                host.outages.missing
                and host.context.refresh != "never"
                and any(r.state.packages for r in requests)
            ):
                found = _survey(host, requests, lambda: ONLY_IF_MISSING)
    except ProviderError as error:
        others = [request for request in requests if latest and not request.wants_newest]
        lost = failed(latest or requests, Failure.of_error(error))
        return {**lost, **_decide(host, others)} if others else lost
    return {r: _despite_outages(host, r, o) if o.met else o for r, o in found.items()}


def _despite_outages(host: Host, request: Request, outcome: Outcome) -> Outcome:
    """The metadata says that the request is met, but some of the metadata may be missing."""
    outages = host.outages
    if not outages.missing or request.state.removes or request.wants_newest:
        return outcome
    if outages.required:
        failure = outages.failure("a better match may be out of reach", outages.required)
        return outcome._replace(failure=failure)
    return outcome._replace(notes=("a repository could not be read, and may have a better match",))


def _survey(host: Host, requests: Sequence[Request], max_age: Callable[[], int | None]) -> Outcomes:
    """Tries again while a repository is busy. The requests have one scope."""
    options, found = _scope_of(requests[0]) if requests else Options(), None
    while found is None and not host.context.stopping:
        with host.reading():
            found = host.survey(requests, options, max_age())
    return found or {}
