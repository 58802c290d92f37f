"""What a worker's answers are made of: its errors, and the usual standings and faults."""

from __future__ import absolute_import

import re
import string

from pkgbatch.protocol import scrubber
from pkgbatch.protocol.records import Fault, Standing
from pkgbatch.workers.versions import describe

MYPY = False
if MYPY:
    from typing import Callable, Iterable, Iterator, Literal, Optional, Sequence

    from pkgbatch.errors import Reason
    from pkgbatch.protocol.records import Want

OUTPUT_LIMIT = 4000
TRANSCRIPT_LIMIT = 2**18

_TRANSIENT = re.compile(
    r"(?:^|[\s:])(?:408|429|50[0234])\s+(?:[A-Z]|for |-)|[Tt]imed out|Timeout|Temporary failure"
    r"|Connection (?:reset|failed)|Empty reply|returned nothing|[Pp]artial file|Error reading from"
)
UNSURE = Standing("unsure")
_LETTERS = string.ascii_lowercase + string.digits + "-.+"
_SHORTEST, _LONGEST = 4, 80  # among shorter names, everything is one slip from something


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


def _typo_origins(name):
    # type: (str) -> Iterator[str]
    """What one slip of a finger may have made this name from, the likeliest first."""
    yield name.lower().replace("_", "-")
    if _SHORTEST <= len(name) <= _LONGEST:
        cuts = [(name[:place], name[place:]) for place in range(len(name) + 1)]
        for head, tail in cuts[:-2]:
            yield head + tail[1] + tail[0] + tail[2:]
        for dropped, letters in ((0, _LETTERS), (1, [""]), (1, _LETTERS)):
            for head, tail in cuts:
                for letter in letters:
                    yield head + letter + tail[dropped:]


def no_such_name(name, exists, replacements):
    # type: (str, Callable[[str], bool], Sequence[str]) -> Standing
    if replacements:
        hint = "it is replaced by " + ", ".join(sorted(set(replacements))[:8])
    elif name.endswith((".deb", ".rpm")):
        hint = "for a local file, write ./" + name
    else:
        near = next((slip for slip in _typo_origins(name) if slip != name and exists(slip)), None)
        hint = "did you mean %s?" % near if near else ""
    return unknown("no package is named " + name + (" (%s)" % hint if hint else ""))


def no_such_version(want, available):
    # type: (Want, Iterable[str]) -> Standing
    asked = " ".join(filter(None, (want.target, describe(want.constraint))))
    if want.arch:
        asked += " for " + want.arch
    if want.from_repo:
        asked += " in " + want.from_repo
    others = ", ".join(list(available)[:8]) or "none"
    return unknown("{} is not available; there is: {}".format(asked, others))
