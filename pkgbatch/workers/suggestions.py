"""The messages for a name or a version that no repository has."""

from __future__ import absolute_import

import string

from pkgbatch.workers.replies import unknown
from pkgbatch.workers.versions import describe

MYPY = False
if MYPY:
    from typing import Callable, Iterable, Iterator, Sequence

    from pkgbatch.protocol.records import Standing, Want

_LETTERS = string.ascii_lowercase + string.digits + "-.+"
_SHORTEST, _LONGEST = 4, 80  # among shorter names, everything is one slip from something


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
