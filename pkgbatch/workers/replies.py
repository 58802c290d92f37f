"""This module builds the errors, standings and faults with which a worker replies."""

import re
import string
from collections import OrderedDict

from pkgbatch.protocol import scrubber
from pkgbatch.protocol.advice import to_move_held
from pkgbatch.protocol.records import Fault, Standing
from pkgbatch.workers.versions import describe

MYPY = False
if MYPY:
    from typing import Callable, Dict, Iterable, Iterator, Literal, Optional, Sequence

    from pkgbatch.errors import Reason
    from pkgbatch.protocol.records import Want

OUTPUT_LIMIT = 4000
TRANSCRIPT_LIMIT = 2**18

_TRANSIENT = re.compile(
    r"(?:^|[\s:])(?:408|429|50[0234])\s+(?:[A-Z]|for |-)|[Tt]imed out|Timeout|Temporary failure"
    r"|Connection (?:reset|failed)|Empty reply|returned nothing|[Pp]artial file|Error reading from"
)
UNSURE = Standing("unsure")
CHECK_THE_NAME = "check the name, or add the repository that has it"
_LETTERS = string.ascii_lowercase + string.digits + "-.+"
_SHORTEST, _LONGEST = 4, 80  # Any shorter name is one typing error away from some other.


class WorkerError(Exception):
    """An operation failed. The client gets the message, the reason and the packages to blame."""

    kind = "failed"  # type: Literal["failed", "locked", "unsolvable"]
    reason = "error"  # type: Reason

    def __init__(self, message, reason=None, packages=(), advice=""):
        # type: (str, Optional[Reason], Iterable[str], str) -> None
        Exception.__init__(self, message)
        self.reason = reason or self.reason
        self.packages = list(packages)
        self.advice = advice


class LockHeld(WorkerError):
    """Another process holds one of the package manager's locks."""

    kind = reason = "locked"


class NoSolution(WorkerError):
    """No transaction can give all that was asked."""

    kind = reason = "unsolvable"


def standing(met, packages, version="", note=""):
    # type: (bool, Iterable[str], str, str) -> Standing
    """Says that the host meets a want, or lacks it, and which packages the want stands for."""
    return Standing("met" if met else "unmet", sorted(set(packages)), version, note=note)


def autoremoval(going, reasons):
    # type: (Sequence[str], Dict[str, str]) -> Standing
    """Says what an autoremove takes, and why it keeps what the native command would take."""
    kept = ["%s (%s)" % pair for pair in sorted(reasons.items()) if pair[1]]
    return standing(not going, going, note="kept " + ", ".join(kept) if kept else "")


def combined(parts):
    # type: (Sequence[Standing]) -> Standing
    """Joins the standings of several packages that one want, such as a pattern, stands for."""
    if len(parts) == 1:
        return parts[0]
    whole = standing(
        all(part.verdict == "met" for part in parts),
        (key for part in parts for key in part.packages),
        note="; ".join(part.note for part in parts if part.note),
    )
    return whole._replace(unfit=[build for part in parts for build in part.unfit or ()] or None)


def unknown(message, advice=""):
    # type: (str, str) -> Standing
    """Says that no repository has what a want names, though newer metadata might."""
    return Standing("unknown", reason=message, code="not_found", advice=advice)


def refused(code, message, advice=""):
    # type: (Reason, str, str) -> Standing
    """Says that a want cannot be met, and that newer metadata would not help."""
    return Standing("refused", reason=tail(message), code=code, advice=advice)


def download_fault(packages, message):
    # type: (Iterable[str], str) -> Fault
    """Marks a failed download for a retry if the server is only busy, or else for a refresh."""
    is_transient = _TRANSIENT.search(message)
    return Fault("transient" if is_transient else "gone", list(packages), tail(message))


def tail(text, limit=OUTPUT_LIMIT):
    # type: (str, int) -> str
    """Returns the end of a long output, with secrets masked."""
    return scrubber.end_of(scrubber.known.mask(text), limit)


def _typo_origins(name):
    # type: (str) -> Iterator[str]
    """Yields the names that one typing error could have turned into this one, likeliest first."""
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
    """Says that no package has this name, with a hint at what may have been meant."""
    if replacements:
        hint = "it is replaced by " + ", ".join(sorted(set(replacements))[:8])
    elif name.endswith((".deb", ".rpm")):
        hint = "for a local file, write ./" + name
    else:
        near = next((slip for slip in _typo_origins(name) if slip != name and exists(slip)), None)
        hint = "did you mean %s?" % near if near else ""
    if hint:
        return unknown("no package is named %s (%s)" % (name, hint))
    return unknown("no package is named " + name, CHECK_THE_NAME)


def nothing_to_remove(want, name, versions, providers, names, is_installed):
    # type: (Want, str, Iterable[str], Iterable[str], Iterable[str], Callable[[str], object]) -> str
    """Names the installed package, if any, that a removal may have been meant to take."""
    versions, providers = sorted(versions), sorted(set(providers))
    if versions and want.constraint:
        return "%s %s stays, since it is another version" % (name, ", ".join(versions))
    if providers and not versions:
        return "to remove what provides it, name " + ", ".join(providers[:8])
    letters = sorted(name.lower())
    alike = (n for n in names if len(n) == len(name) and n != name and sorted(n.lower()) == letters)
    return next(("%s is installed; was that meant?" % n for n in alike if is_installed(n)), "")


def no_match(pattern):
    # type: (str) -> Standing
    return unknown("no package matches " + pattern, CHECK_THE_NAME)


def no_such_file(path):
    # type: (str) -> Standing
    advice = "correct the path; in a plan, a relative one starts from the plan's folder"
    return refused("not_found", "cannot use %s: no such file" % path, advice)


def in_the_way_of_a_hold(name, message):
    # type: (str, str) -> NoSolution
    return NoSolution("%s is held: %s" % (name, message), "held", advice=to_move_held(name))


def no_such_version(want, available):
    # type: (Want, Iterable[str]) -> Standing
    asked = " ".join(filter(None, (want.target, describe(want.constraint))))
    if want.arch:
        asked += " for " + want.arch
    if want.from_repo:
        asked += " in " + want.from_repo
    others = ", ".join(list(OrderedDict.fromkeys(available))[:8])
    advice = "ask for one of those, or add" if others else "add"
    return unknown(
        "%s is not available; there is: %s" % (asked, others or "none"),
        advice + " the repository that has it",
    )
