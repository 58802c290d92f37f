"""Loads the metadata for a batch, and fails the states that have no candidate in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.records.failure import Failure
from pkgbatch.engine.records.outcome import Outcome, Outcomes
from pkgbatch.engine.records.request import Request
from pkgbatch.providers import Metadata
from pkgbatch.scheduling.options import Options
from pkgbatch.text import listing, quote


def survey(
    host: Host, requests: Sequence[Request], options: Options, repository_steps: Mapping[str, str]
) -> Outcomes | None:
    """None means that the metadata needs another load."""
    found = host.survey(requests, options, host.freshness.max_age([r.state for r in requests]))
    if found is None:
        return None
    if any(o.having("unknown") for o in found.values()) and host.freshness.request_refresh():
        return None
    return {
        r: o._replace(failure=_failure(r, o, host.metadata, repository_steps.get(r.state.id)))
        for r, o in found.items()
    }


def _failure(
    request: Request, outcome: Outcome, metadata: Metadata, step: str | None
) -> Failure | None:
    failure, causes = outcome.failure_of("unknown", "refused"), [f.message for f in metadata.faults]
    if failure and causes and outcome.having("unknown"):
        message = f"{failure.message}; a repository could not be read"
    elif failure or outcome.met or request.state.removes:
        return failure
    elif metadata.required:
        message = f"the repository {listing(metadata.required)} cannot be read or skipped"
    elif metadata.missing and step:  # another repository's package of the name is not the one meant
        message = (
            f"it follows from {quote(step)}, which changes the repositories, "
            f"and there is no metadata for {listing(metadata.missing)}"
        )
    else:
        return None
    return Failure("repository", ": ".join([message, *causes[:1]]))
