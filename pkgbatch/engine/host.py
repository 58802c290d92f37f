"""The provider, with patience for locks and for busy repositories."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from pkgbatch.engine.context import Context
from pkgbatch.engine.freshness import Freshness
from pkgbatch.providers.interface import Locked, Provider, ProviderError
from pkgbatch.providers.records import Database, Fault, Metadata, Scope, Want

Result = TypeVar("Result")

RETRY_DELAYS = (1, 2, 4, 8)
_RETRY_SECONDS = 15
_LOCK_POLL_SECONDS = 0.1


class Retries:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._delays = iter(RETRY_DELAYS)
        self._give_up: float | None = None

    def wait_for(self, faults: Sequence[Fault]) -> bool:
        """Pause and return True, if a fault may pass and retries are left."""
        passing = next((fault for fault in faults if fault.kind == "transient"), None)
        if passing is None or (delay := next(self._delays, None)) is None:
            return False
        # The managers retry too, and a stalled mirror makes each of their attempts long.
        self._give_up = self._give_up or time.monotonic() + _RETRY_SECONDS
        if time.monotonic() > self._give_up:
            return False
        self._context.notify(f"retrying in {delay} s: {passing.message}")
        self._context.pause(delay)
        return True


class Host:
    def __init__(self, provider: Provider, context: Context) -> None:
        self.provider = provider
        self.context = context
        self.freshness = Freshness(context.refresh)
        self.metadata = Metadata(refreshed=False)
        """As last loaded, with the faults of the last refresh."""
        self._lock_budget = context.lock_timeout
        self._retries = Retries(context)
        self._database: Database | None = None

    @property
    def database(self) -> Database:
        if self._database is None:
            self._database = self.provider.installed()
        return self._database

    def reread(self) -> Database:
        self._database = None
        return self.database

    def release(self) -> None:
        self._database = None
        self.provider.release()

    def lock(self, at_most: float = float("inf")) -> None:
        self.patiently(self.provider.lock, at_most)
        self._database = None

    def load(
        self,
        wants: Sequence[Want],
        recommends: bool | None,
        from_repo: str | None,
        max_age: int | None,
    ) -> bool:
        """False means that a repository was busy: release, and try again."""
        scope = Scope(recommends, from_repo, max_age, self.context.dry_run)
        metadata = self.patiently(lambda: self.provider.load(wants, scope))
        if max_age is None:
            self.metadata = self.metadata._replace(missing=metadata.missing)
            return True
        if self._retries.wait_for(metadata.faults):
            self.freshness.stale = True
            return False
        refreshed = metadata.refreshed or max_age == 0  # even if the provider does not say so
        if refreshed:
            self.freshness.refreshed()
        faults = metadata.faults or (() if refreshed else self.metadata.faults)
        self.metadata = metadata._replace(faults=faults)
        for fault in metadata.faults:
            self.context.warn(fault.message)
        return True

    def patiently(self, operation: Callable[[], Result], at_most: float = float("inf")) -> Result:
        """Repeat it while a lock is held. All the waiting of a run draws on one time-out."""
        announced, give_up = "", time.monotonic() + at_most
        while True:
            started = time.monotonic()
            try:
                return operation()
            except Locked as lock:
                if self.context.stopping:
                    error = ProviderError(f"interrupted while waiting: {lock}")
                    raise error.because("interrupted") from None
                if self._lock_budget <= 0 or started > give_up:
                    limit = f"{self.context.lock_timeout:g} s"
                    error = ProviderError(f"timed out after {limit} waiting for a lock: {lock}")
                    raise error.because("locked") from None
                if str(lock) != announced:
                    announced = str(lock)
                    self.context.notify(f"waiting: {lock}")
            self.context.pause(min(_LOCK_POLL_SECONDS, self._lock_budget))
            self._lock_budget -= time.monotonic() - started
