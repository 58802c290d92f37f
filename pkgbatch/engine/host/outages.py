"""`Outages` tracks the repositories that could not be read, unless the operator ignores them."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from pkgbatch.engine.values import Failure, Outcome, Outcomes, Request, UpgradeRequest
from pkgbatch.providers import Fault, Metadata
from pkgbatch.text import listing, quote


class Outages:
    def __init__(self, ignored: Collection[str]) -> None:
        self._ignored = ignored
        self._aliases: dict[str, list[str]] = {}
        self.faults: list[Fault] = []
        """These have occurred since the last refresh began."""
        self.missing: list[str] = []
        """These repositories had no metadata at all, at the last load."""
        self.required: list[str] = []
        """The host does not allow these missing repositories to be skipped."""

    def note(self, metadata: Metadata, *, refreshed: bool) -> None:
        """A load that refreshes nothing cannot tell that an earlier fault has passed."""
        self._aliases.update((name, list(others)) for name, others in metadata.aliases.items())
        # A repository that had no metadata at the last load, and has some now, has been read.
        mended = set(self.missing).difference(metadata.missing)
        earlier = [] if refreshed else [f for f in self.faults if f.repository not in mended]
        known = {fault.repository for fault in earlier}
        later = (fault for fault in metadata.faults if fault.repository not in known)
        self.faults = [*earlier, *(fault for fault in later if not self.ignores(fault.repository))]
        self.missing = [name for name in metadata.missing if not self.ignores(name)]
        self.required = [name for name in metadata.required if not self.ignores(name)]

    def ignores(self, repository: str) -> bool:
        names = [repository, *self._aliases.get(repository, ())]
        return any(
            name.rstrip("/") == pattern.rstrip("/") or fnmatchcase(name, pattern)
            for name in names
            for pattern in self._ignored
        )

    @property
    def unread(self) -> list[str]:
        """Returns the repositories that are missing or were not refreshed. An unknown one is ""."""
        return list(dict.fromkeys([*self.missing, *(fault.repository for fault in self.faults)]))

    def failure(self, consequence: str, repositories: Iterable[str]) -> Failure:
        """The message has the cause, and the option with which a run goes on regardless."""
        names = list(repositories)
        causes = [fault.message for fault in self.faults if fault.repository in (*names, "")]
        shown = listing(filter(None, names), 3) or "a repository"
        message = f"{consequence}: {shown} cannot be read"
        message += f" ({causes[0]})" if causes else ", and has no metadata here"
        handy = (next(iter(self._aliases.get(name, ())), name) for name in names if name)
        if options := [f"--ignore-repository {shlex.quote(n)}" for n in dict.fromkeys(handy)]:
            message += f"; to go on without it, pass {' '.join(options)}"
        return Failure("repository", message)


def fail_unavailable(
    surveyed: Outcomes, outages: Outages, repository_steps: Mapping[str, str]
) -> Outcomes:
    """Fails the requests that have no candidate, or whose candidate an outage puts in doubt."""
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
