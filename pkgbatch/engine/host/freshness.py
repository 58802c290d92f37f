"""`Freshness` decides when to refresh the repositories' metadata."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

from pkgbatch.engine.context import Context
from pkgbatch.engine.values import Request
from pkgbatch.plan.states import PackageState

Refresh = Literal["never", "if missing", "always"]
"""This says whether one load may fetch metadata."""


class Freshness:
    def __init__(self, context: Context, family: str) -> None:
        self.is_allowed = context.refresh != "never"
        self.stale = context.refresh == "always"
        """If this is true, the next load must refresh."""
        self._context = context
        self._family = family
        self._fresh_at: int | None = None
        """The metadata is fresh until the run has had more transactions than this."""
        self._refreshed: list[str | None] = []
        """This holds what the last refresh enabled, or None. It is empty before the first."""

    def refresh_for(self, requests: Sequence[Request]) -> Refresh:
        if not self.is_allowed:
            return "never"
        return "always" if self.stale or any(map(self._needs_refresh, requests)) else "if missing"

    def will_refresh(self, states: Iterable[PackageState]) -> bool:
        """Tells whether a run of these states is sure to refresh, even if they are converged."""
        newest = not self._refreshed and any(state.wants_newest for state in states)
        return self.is_allowed and (self.stale or newest)

    def _needs_refresh(self, request: Request) -> bool:
        state = request.state
        if request.wants_newest and self._enabled_by(state.from_repo) not in self._refreshed:
            return True
        return state.refresh and not self._is_fresh

    @property
    def _is_fresh(self) -> bool:
        """A step or a package may add a repository, whether or not it says so."""
        return self._fresh_at == len(self._context.transactions)

    def _enabled_by(self, from_repo: str | None) -> str | None:
        """On rpm, `from_repo` may enable a repository that other refreshes pass over."""
        return from_repo if self._family == "rpm" else None

    def refreshed(self, from_repo: str | None) -> None:
        self.stale = False
        self._fresh_at = len(self._context.transactions)
        self._refreshed = [self._enabled_by(from_repo)]

    def host_changed(self, *, stale: bool) -> None:
        self.stale |= stale
        self._fresh_at = None

    def request_refresh(self) -> bool:
        """Asks for a refresh, as when a name is unknown. Returns whether one will follow."""
        self.stale = self.is_allowed and not self._is_fresh
        return self.stale
