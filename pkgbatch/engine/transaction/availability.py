"""This module fails the requests that have no candidate, or whose candidate is in doubt."""

from __future__ import annotations

from collections.abc import Mapping

from pkgbatch.engine.host.outages import Outages
from pkgbatch.engine.values.failure import Failure
from pkgbatch.engine.values.outcome import Outcome, Outcomes
from pkgbatch.engine.values.request import Request, UpgradeRequest
from pkgbatch.text import quote


def fail_unavailable(
    surveyed: Outcomes, outages: Outages, repository_steps: Mapping[str, str]
) -> Outcomes:
    return {
        r: outcome._replace(failure=_failure(r, outcome, outages, repository_steps.get(r.state.id)))
        for r, outcome in surveyed.items()
    }


def _failure(
    request: Request, outcome: Outcome, outages: Outages, step: str | None
) -> Failure | None:
    failure = outcome.failure_of("unknown", "refused")
    # An upgrade is refused for want of advisories, which the unread repository may well have.
    in_doubt = outcome.having("unknown") or isinstance(request, UpgradeRequest)
    if failure and in_doubt and outages.unread:
        return outages.failure(failure.message, outages.unread)
    if failure or request.state.removes:
        return failure
    # Another repository's package of the same name may not be the one that is meant.
    if outages.required and not outcome.met:
        return outages.failure("the right package may be out of reach", outages.required)
    if outages.missing and step and not outcome.met:
        consequence = f"it follows from {quote(step)}, which changes the repositories"
        return outages.failure(consequence, outages.missing)
    return None
