"""This module fails the requests that have no candidate, or whose candidate is in doubt."""

from __future__ import annotations

from collections.abc import Mapping

from pkgbatch.engine.values import Failure, Outcome, Outcomes, Request, UpgradeRequest
from pkgbatch.providers.outages import Outages
from pkgbatch.text import quote


def fail_unavailable(
    surveyed: Outcomes, outages: Outages, repository_steps: Mapping[str, str]
) -> Outcomes:
    return {
        r: o._replace(failure=_unavailable(r, o, outages, repository_steps.get(r.state.id)))
        for r, o in surveyed.items()
    }


def _unavailable(
    request: Request, outcome: Outcome, outages: Outages, step: str | None
) -> Failure | None:
    failure = outcome.failure_of("unknown", "refused")
    # An upgrade is refused for want of advisories, which the unread repository may well have.
    in_doubt = outcome.having("unknown") or isinstance(request, UpgradeRequest)
    if failure and in_doubt and outages.unread:
        return Failure.of_error(outages.error(failure.message, outages.unread))
    if failure or request.state.removes:
        return failure
    # Another repository's package of the same name may not be the one that is meant.
    if outages.required and not outcome.met:
        return Failure.of_error(
            outages.error("the right package may be out of reach", outages.required)
        )
    if outages.missing and step and not outcome.met:
        consequence = f"it follows from {quote(step)}, which changes the repositories"
        return Failure.of_error(outages.error(consequence, outages.missing))
    return None
