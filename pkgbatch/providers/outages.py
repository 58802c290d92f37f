"""`Outages` tracks the repositories that could not be read, unless the operator ignores them."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from pkgbatch.protocol.records import Fault, Metadata
from pkgbatch.providers.interface import ProviderError
from pkgbatch.text import listing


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

    def error(self, consequence: str, repositories: Iterable[str]) -> ProviderError:
        """The message has the cause, and the option with which a run goes on regardless."""
        names = list(repositories)
        causes = [fault.message for fault in self.faults if fault.repository in (*names, "")]
        shown = listing(filter(None, names), 3) or "a repository"
        message = f"{consequence}: {shown} cannot be read"
        message += f" ({causes[0]})" if causes else ", and has no metadata here"
        handy = (next(iter(self._aliases.get(name, ())), name) for name in names if name)
        if options := [f"--ignore-repository {shlex.quote(n)}" for n in dict.fromkeys(handy)]:
            message += f"; to go on without it, pass {' '.join(options)}"
        return ProviderError(message).because("repository")
