"""The worker's side of the records that `pkgbatch.providers.records` documents."""

from __future__ import absolute_import

import re
from collections import namedtuple

from .channel import tail

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterable

Want = namedtuple("Want", "kind target ensure constraint arch from_repo hold")
Scope = namedtuple("Scope", "recommends from_repo max_age dry_run scratch downloads")
Entry = namedtuple("Entry", "versions condition held")
Standing = namedtuple("Standing", "verdict packages version reason")
Fault = namedtuple("Fault", "kind packages message")

ABSENT = Entry((), "absent", False)
REMOVALS = ("removed", "purged")

_TRANSIENT = re.compile(
    r"(?:^|[\s:])(?:408|429|50[0234])\s+(?:[A-Z]|for |-)|[Tt]imed out|Timeout|Temporary failure"
    r"|Connection reset"
)


class WorkerError(Exception):
    kind = "failed"


class Locked(WorkerError):
    kind = "locked"


class Unsolvable(WorkerError):
    kind = "unsolvable"


def standing(met, packages, version=""):
    # type: (bool, Iterable[str], str) -> Standing
    return Standing("met" if met else "unmet", sorted(set(packages)), version, "")


def unsure():
    # type: () -> Standing
    return Standing("unsure", [], "", "")


def unknown(reason):
    # type: (str) -> Standing
    return Standing("unknown", [], "", reason)


def refused(reason):
    # type: (str) -> Standing
    return Standing("refused", [], "", tail(reason))


def download_fault(packages, message):
    # type: (Iterable[str], str) -> Fault
    """Unless the server is only busy, the metadata may be what is out of date."""
    return Fault(
        "transient" if _TRANSIENT.search(message) else "gone", list(packages), tail(message)
    )


def database(packages, trouble="", interrupted=False):
    # type: (Dict[str, Entry], str, bool) -> Dict[str, Any]
    return {"packages": packages, "trouble": trouble, "interrupted": interrupted}
