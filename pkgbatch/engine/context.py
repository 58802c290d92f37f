"""What every part of a session shares: its settings, its listener, and its word to stop."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Optional, Protocol

from pkgbatch.events import Event, Notice, Progress
from pkgbatch.protocol.scrubber import Scrubber
from pkgbatch.report import Transaction
from pkgbatch.text import scrub

if TYPE_CHECKING:
    from pkgbatch.features.lockfile.lock_format import Lock

RefreshPolicy = Literal["auto", "always", "never"]
CustomStep = Callable[[dict[str, Any], bool], Optional[Mapping[str, Any]]]


class Flag(Protocol):
    def is_set(self) -> bool: ...


@dataclass(frozen=True)
class Context:
    dry_run: bool
    refresh: RefreshPolicy
    lock_timeout: float
    bootstrap: bool
    prefetch: bool
    steps: dict[str, CustomStep]
    """The caller's by name, and those that have been read by their file."""
    on_event: Callable[[Event], object] | None
    stop: Flag | None
    on_output: Callable[[str, str], object] | None = None
    decompress: bool = True
    strict: bool = False
    locked: Lock | None = None
    ignore_repositories: frozenset[str] = frozenset()
    allow_downgrades: bool = False
    transactions: list[Transaction] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    scrubber: Scrubber = field(default_factory=Scrubber)
    withheld: set[str] = field(default_factory=set)
    """The variables from which secrets were read. Steps and scripts do not inherit them."""

    @property
    def stopping(self) -> bool:
        return self.stop is not None and self.stop.is_set()

    def emit(self, event: Event) -> None:
        if self.on_event:
            self.on_event(event)

    def progress(self, phase: str, package: str, fraction: float) -> None:
        """A download may go by its URL. A package's name is never masked."""
        shown = self.redact(package) if "://" in package else scrub(package)
        self.emit(Progress(phase, shown, fraction))

    def redact(self, text: str) -> str:
        """A package's script may print the password that it was given."""
        return scrub(self.scrubber.mask(text))

    def notify(self, message: str) -> None:
        self.emit(Notice(self.redact(message)))

    def fail(self, message: str) -> None:
        """The run goes on, but is not `ok`."""
        if message not in self.errors:
            self.errors.append(message)

    def warn(self, message: str, *, harmless: bool = False) -> None:
        """In a strict run it is an error, unless it has no bearing on the host's packages."""
        if self.strict and not harmless:
            self.fail(message)
        elif (redacted := self.redact(message)) not in self.warnings:
            self.warnings.append(redacted)
            self.notify(f"warning: {message}")

    def log_transaction(self, states: list[str], seconds: float) -> int:
        number = len(self.transactions) + 1
        self.transactions.append(Transaction(number=number, states=states, seconds=seconds))
        return number

    def pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.stopping and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))
