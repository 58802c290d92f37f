"""This module waits, within bounds, for other package managers and for busy repositories."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from pkgbatch.engine.context import Context
from pkgbatch.providers import Fault, Locked, ProviderError

Result = TypeVar("Result")

RETRY_DELAYS = (1, 2, 4, 8)
_RETRY_SECONDS = 15
_LOCK_POLL_SECONDS = 0.1
_LOCK_PROBE_SECONDS = 1
"""A try that takes longer than this did work, such as a download, before it met the lock."""


class Retries:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._delays = iter(RETRY_DELAYS)
        self._give_up: float | None = None

    def wait_for(self, faults: Sequence[Fault]) -> bool:
        """Pauses and returns true, if a fault may pass and retries are left."""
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


class LockBudget:
    """All the waiting of a session draws on one time-out."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._left = context.lock_timeout

    def wait_for_lock(
        self, operation: Callable[[], Result], at_most: float = float("inf")
    ) -> Result:
        """Repeats the operation while it raises `Locked`."""
        context = self._context
        announced = ""
        give_up = time.monotonic() + at_most
        while True:
            started = time.monotonic()
            try:
                return operation()
            except Locked as lock:
                if context.stopping:
                    error = ProviderError(f"interrupted while waiting: {lock}")
                    raise error.because("interrupted", "run again") from None
                if self._left <= 0 or started > give_up:
                    message = f"timed out after {context.lock_timeout:g} s waiting for a lock"
                    advice = "run again when that process has ended, or raise --lock-timeout"
                    raise ProviderError(f"{message}: {lock}").because("locked", advice) from None
                if announced:
                    self._left -= min(time.monotonic() - started, _LOCK_PROBE_SECONDS)
                if str(lock) != announced:
                    announced = str(lock)
                    context.notify(f"waiting: {lock}")
            context.pause(min(_LOCK_POLL_SECONDS, self._left))
            self._left -= _LOCK_POLL_SECONDS
