"""What a worker's answers are made of: its errors, and the usual standings and faults."""

from __future__ import absolute_import

import re

from pkgbatch.protocol import scrubber
from pkgbatch.protocol.records import Fault, Standing

MYPY = False
if MYPY:
    from typing import Iterable, Literal, Optional, Sequence

    from pkgbatch.errors import Reason

OUTPUT_LIMIT = 4000
TRANSCRIPT_LIMIT = 2**18

_TRANSIENT = re.compile(
    r"(?:^|[\s:])(?:408|429|50[0234])\s+(?:[A-Z]|for |-)|[Tt]imed out|Timeout|Temporary failure"
    r"|Connection (?:reset|failed)|Empty reply|returned nothing|[Pp]artial file|Error reading from"
)


class WorkerError(Exception):
    kind = "failed"  # type: Literal["failed", "locked", "unsolvable"]
    reason = "error"  # type: Reason

    def __init__(self, message, reason=None, packages=()):
        # type: (str, Optional[Reason], Iterable[str]) -> None
        Exception.__init__(self, message)
        self.reason = reason or self.reason
        self.packages = list(packages)


class LockHeld(WorkerError):
    kind = reason = "locked"


class NoSolution(WorkerError):
    kind = reason = "unsolvable"


def standing(met, packages, version="", note=""):
    # type: (bool, Iterable[str], str, str) -> Standing
    return Standing("met" if met else "unmet", sorted(set(packages)), version, note=note)


def combined(parts):
    # type: (Sequence[Standing]) -> Standing
    """For a want that stands for several packages."""
    if len(parts) == 1:
        return parts[0]
    whole = standing(
        all(part.verdict == "met" for part in parts),
        (key for part in parts for key in part.packages),
        note="; ".join(part.note for part in parts if part.note),
    )
    return whole._replace(unfit=[build for part in parts for build in part.unfit or ()] or None)


def unsure():
    # type: () -> Standing
    return Standing("unsure")


def unknown(message):
    # type: (str) -> Standing
    return Standing("unknown", reason=message, code="not_found")


def refused(code, message):
    # type: (Reason, str) -> Standing
    return Standing("refused", reason=tail(message), code=code)


def download_fault(packages, message):
    # type: (Iterable[str], str) -> Fault
    """Unless the server is only busy, the metadata may be what is out of date."""
    return Fault(
        "transient" if _TRANSIENT.search(message) else "gone", list(packages), tail(message)
    )


def tail(text, limit=OUTPUT_LIMIT):
    # type: (str, int) -> str
    """The end of a long output, masked."""
    return scrubber.end_of(scrubber.known.mask(text), limit)
