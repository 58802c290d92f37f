"""A `Context` holds a run's settings, and collects what the run has to tell the operator."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

from pkgbatch.events import Event, Notice, Progress
from pkgbatch.protocol.records import Size
from pkgbatch.protocol.scrubber import Scrubber
from pkgbatch.report import Transaction
from pkgbatch.text import scrub

RefreshPolicy = Literal["auto", "always", "never"]


class Flag(Protocol):
    def is_set(self) -> bool: ...


def repository_names(given: Iterable[str]) -> frozenset[str]:
    """Takes a bare string for one name, and not for its letters."""
    return frozenset([given] if isinstance(given, str) else given)


@dataclass(frozen=True)
class Context:
    """`Session` describes the settings. A context is also the provider's `Observer`."""

    dry_run: bool = False
    refresh: RefreshPolicy = "auto"
    lock_timeout: float = 300
    bootstrap: bool = False
    prefetch: bool = True
    decompress: bool = True
    strict: bool = False
    ignore_repositories: frozenset[str] = frozenset()
    on_event: Callable[[Event], object] | None = None
    stop: Flag | None = None

    transactions: list[Transaction] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    scrubber: Scrubber = field(default_factory=Scrubber)
    withheld: set[str] = field(default_factory=set)
    """Secrets were read from these variables, so steps and scripts do not inherit them."""

    def __post_init__(self) -> None:
        if self.refresh not in get_args(RefreshPolicy):
            raise ValueError(f"refresh must be auto, always or never, not {self.refresh!r}")

    @property
    def is_check(self) -> bool:
        """Tells whether the run only asks if the host is as the plan says."""
        return self.dry_run and self.strict

    def tense(self, done: str, verb: str) -> str:
        """Returns a word such as "removed", or in a dry run "would remove"."""
        return f"would {verb}" if self.dry_run else done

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
        """Masks a text, since a package's script may print the password that it was given."""
        return scrub(self.scrubber.mask(text))

    def notify(self, message: str) -> None:
        self.emit(Notice(self.redact(message)))

    def fail(self, message: str) -> None:
        """Records an error. The run goes on, but is not `ok`."""
        if message not in self.errors:
            self.errors.append(message)

    def warn(self, message: str, *, harmless: bool = False) -> None:
        """Warns. In a strict run that is an error, unless it has no bearing on the packages."""
        if self.strict and not harmless:
            self.fail(message)
        elif (redacted := self.redact(message)) not in self.warnings:
            self.warnings.append(redacted)
            self.notify(f"warning: {message}")

    def log_transaction(self, states: list[str], seconds: float, size: Size | None = None) -> int:
        number = len(self.transactions) + 1
        sizes = {"download_bytes": size.download, "disk_bytes": size.disk} if size else {}
        self.transactions.append(
            Transaction(number=number, states=states, seconds=seconds, **sizes)
        )
        return number

    def pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.stopping and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))
