"""The worker's side of the records that `pkgbatch.providers.records` documents."""

from __future__ import absolute_import

import re
from collections import namedtuple

from .channel import tail

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterable, List, Sequence

Want = namedtuple("Want", "kind target ensure constraint arch from_repo hold")
Scope = namedtuple("Scope", "recommends from_repo max_age dry_run scratch downloads")
Entry = namedtuple("Entry", "versions condition held")
Standing = namedtuple("Standing", "verdict packages version reason code note unfit")
Fault = namedtuple("Fault", "kind packages message")

ABSENT = Entry((), "absent", False)
REMOVALS = ("removed", "purged")

_TRANSIENT = re.compile(
    r"(?:^|[\s:])(?:408|429|50[0234])\s+(?:[A-Z]|for |-)|[Tt]imed out|Timeout|Temporary failure"
    r"|Connection (?:reset|failed)|Empty reply|returned nothing|[Pp]artial file|Error reading from"
)


class WorkerError(Exception):
    kind = "failed"
    reason = "error"


class Locked(WorkerError):
    kind = reason = "locked"


class Unsolvable(WorkerError):
    kind = "unsolvable"

    def __init__(self, message, reason="unsolvable"):
        # type: (str, str) -> None
        WorkerError.__init__(self, message)
        self.reason = reason


def is_pattern(target):
    # type: (str) -> bool
    return not set("*?[").isdisjoint(target)


def words_of(message):
    # type: (str) -> List[str]
    """Those of a manager's message that may be packages."""
    return [word.rstrip(":.") for word in re.split(r"[\s\"'/(),]+", message)]


def standing(met, packages, version="", note=""):
    # type: (bool, Iterable[str], str, str) -> Standing
    return Standing("met" if met else "unmet", sorted(set(packages)), version, "", None, note, None)


def combined(parts):
    # type: (Sequence[Standing]) -> Standing
    """For a want that stands for several packages."""
    if len(parts) == 1:
        return parts[0]
    return standing(
        all(part.verdict == "met" for part in parts),
        (key for part in parts for key in part.packages),
        note="; ".join(part.note for part in parts if part.note),
    )


def unsure():
    # type: () -> Standing
    return Standing("unsure", [], "", "", None, "", None)


def unknown(message):
    # type: (str) -> Standing
    return Standing("unknown", [], "", message, "not_found", "", None)


def refused(code, message):
    # type: (str, str) -> Standing
    return Standing("refused", [], "", tail(message), code, "", None)


def download_fault(packages, message):
    # type: (Iterable[str], str) -> Fault
    """Unless the server is only busy, the metadata may be what is out of date."""
    return Fault(
        "transient" if _TRANSIENT.search(message) else "gone", list(packages), tail(message)
    )


def database(packages, trouble="", interrupted=False):
    # type: (Dict[str, Entry], str, bool) -> Dict[str, Any]
    return {"packages": packages, "trouble": trouble, "interrupted": interrupted}
