"""Loads the metadata for a batch, and fails the states that have no candidate in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.outages import Outages
from pkgbatch.engine.values.failure import Failure
from pkgbatch.engine.values.outcome import Outcome, Outcomes
from pkgbatch.engine.values.request import Request
from pkgbatch.protocol.records import Options
from pkgbatch.text import quote


def survey(
    host: Host, requests: Sequence[Request], options: Options, repository_steps: Mapping[str, str]
) -> Outcomes | None:
    """None means that the metadata needs another load."""
    found = host.survey(requests, options, host.freshness.max_age(requests))
    if found is None:
        return None
    if any(o.having("unknown") for o in found.values()) and host.freshness.request_refresh():
        return None
    return {
        r: o._replace(failure=_failure(r, o, host.outages, repository_steps.get(r.state.id)))
        for r, o in found.items()
    }


def _failure(
    request: Request, outcome: Outcome, outages: Outages, step: str | None
) -> Failure | None:
    failure = outcome.failure_of("unknown", "refused")
    # An upgrade is refused for want of advisories, which the unread repository may well have.
    in_doubt = outcome.having("unknown") or (request.state.upgrade and failure)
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
