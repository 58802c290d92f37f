"""A failure says why a state failed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pkgbatch.errors import Reason
from pkgbatch.providers import Fault, ProviderError, Standing

_FAULT_REASONS: dict[str, Reason] = {
    "clash": "conflict",
    "gone": "download",
    "transient": "download",
    "untrusted": "untrusted",
    "script": "script",
    "trigger": "script",
    "drift": "drift",
}


class Failure(NamedTuple):
    reason: Reason
    message: str
    packages: tuple[str, ...] = ()
    """The solver, or the audit of its answer, finds these packages in the way."""

    @classmethod
    def of_error(cls, error: ProviderError) -> Failure:
        return cls(error.reason, str(error), error.packages)

    @classmethod
    def of_fault(cls, fault: Fault) -> Failure:
        return cls(_FAULT_REASONS.get(fault.kind, "error"), fault.message)

    @classmethod
    def of_standing(cls, standing: Standing) -> Failure:
        usual: Reason = "not_found" if standing.verdict == "unknown" else "error"
        return cls(standing.code or usual, standing.reason)


def joined(failures: Sequence[Failure], separator: str = "; ") -> Failure | None:
    """Joins failures. `not_found` yields to any other reason, as a dry run hopes it will pass."""
    if not failures:
        return None
    reason = next((f.reason for f in failures if f.reason != "not_found"), failures[0].reason)
    packages = tuple(key for failure in failures for key in failure.packages)
    return Failure(reason, separator.join(failure.message for failure in failures), packages)
