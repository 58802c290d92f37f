"""What `apply` tells its `on_event` callback. Later releases may add kinds: ignore unknown ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pkgbatch.report import StateResult

__all__ = ["BatchStarted", "Event", "Notice", "Progress", "StateFinished", "StepStarted"]


class Event:
    pass


@dataclass(frozen=True)
class StepStarted(Event):
    id: str
    watched_changes: tuple[str, ...]
    """The states that this step watches, and that changed."""


@dataclass(frozen=True)
class BatchStarted(Event):
    states: tuple[str, ...]


@dataclass(frozen=True)
class Progress(Event):
    phase: str
    """refresh, download or install."""
    package: str
    fraction: float


@dataclass(frozen=True)
class Notice(Event):
    """Something to tell the operator now: a lock's holder, a retry, a warning."""

    message: str


@dataclass(frozen=True)
class StateFinished(Event):
    result: StateResult
