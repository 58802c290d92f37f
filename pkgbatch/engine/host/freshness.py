"""When to refresh repository metadata."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pkgbatch.engine.context import RefreshPolicy
from pkgbatch.engine.values.request import Request
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.records import ONLY_IF_MISSING


class Freshness:
    def __init__(self, policy: RefreshPolicy, family: str) -> None:
        self._allowed, self._family = policy != "never", family
        self.stale = policy == "always"
        """Whether the next load must refresh."""
        self._fresh = False
        """Whether nothing has changed on the host since the last refresh."""
        self._refreshed: list[str | None] = []
        """The repository that the last refresh enabled, or None. Empty before the first."""

    def max_age(self, requests: Sequence[Request]) -> int | None:
        if not self._allowed:
            return None
        return 0 if self.stale or any(map(self._needs_refresh, requests)) else ONLY_IF_MISSING

    def will_refresh(self, states: Iterable[PackageState]) -> bool:
        """Whether a run of these states is sure to refresh, even if they are converged."""
        newest = not self._refreshed and any(state.wants_newest for state in states)
        return self._allowed and (self.stale or newest)

    def _needs_refresh(self, request: Request) -> bool:
        if (
            request.wants_newest
            and self._enabled_by(request.state.from_repo) not in self._refreshed
        ):
            return True
        return request.state.refresh and not self._fresh

    def _enabled_by(self, from_repo: str | None) -> str | None:
        """On rpm, `from_repo` may enable a repository that other refreshes pass over."""
        return from_repo if self._family == "rpm" else None

    def refreshed(self, from_repo: str | None) -> None:
        self.stale = False
        self._fresh = True
        self._refreshed = [self._enabled_by(from_repo)]

    def host_changed(self, *, stale: bool = False) -> None:
        """A step or a package may have added a repository, whether or not it says so."""
        self.stale |= stale
        self._fresh = False

    def request_refresh(self) -> bool:
        """A name is unknown or a download is gone. Returns whether a refresh will follow."""
        self.stale = self._allowed and not self._fresh
        return self.stale
