"""When to refresh repository metadata."""

from __future__ import annotations

from collections.abc import Sequence

from pkgbatch.engine.context import RefreshPolicy
from pkgbatch.plan.states import PackageState
from pkgbatch.workers.protocol import ONLY_IF_MISSING

LATEST_MAX_AGE = 3600


class Freshness:
    def __init__(self, policy: RefreshPolicy) -> None:
        self._allowed = policy != "never"
        self.stale = policy == "always"
        self._fresh = False

    def max_age(self, states: Sequence[PackageState]) -> int | None:
        if not self._allowed:
            return None
        if self.stale or (not self._fresh and any(state.refresh for state in states)):
            return 0
        latest = not self._fresh and any(state.wants_newest for state in states)
        return LATEST_MAX_AGE if latest else ONLY_IF_MISSING

    def refreshed(self) -> None:
        self.stale, self._fresh = False, True

    def host_changed(self, *, stale: bool = False) -> None:
        """A step or a package may have added a repository, whether or not it says so."""
        self.stale |= stale
        self._fresh = False

    def request_refresh(self) -> bool:
        """A name is unknown or a download is gone. Returns whether a refresh will follow."""
        self.stale = self._allowed and not self._fresh
        return self.stale
