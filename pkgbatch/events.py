"""`on_event` is called with these. Later releases may add kinds, so ignore unknown ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pkgbatch.report import StateResult

__all__ = ["BatchStarted", "Event", "Notice", "Progress", "StateFinished", "StepStarted"]


class Event:
    """Every event is one of these."""


@dataclass(frozen=True)
class StepStarted(Event):
    id: str
    watched_changes: tuple[str, ...]
    """This step watches these states, and they changed."""


@dataclass(frozen=True)
class BatchStarted(Event):
    states: tuple[str, ...]


@dataclass(frozen=True)
class Progress(Event):
    phase: str
    """The phase is refresh, download or install."""
    package: str
    fraction: float


@dataclass(frozen=True)
class Notice(Event):
    """A notice tells the operator at once of a lock's holder, a retry or a warning."""

    message: str


@dataclass(frozen=True)
class StateFinished(Event):
    result: StateResult
