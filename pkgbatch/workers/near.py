"""The messages for a name or a version that no repository has."""

from __future__ import absolute_import

import difflib

from .records import unknown
from .versions import describe

MYPY = False
if MYPY:
    from typing import Callable, Iterable, List, Optional

    from .records import Standing, Want

_MAX_SEARCHES = 25  # each one reads every name in every repository


class Spelling(object):
    def __init__(self, all_names):
        # type: (Callable[[], Iterable[str]]) -> None
        self._all_names = all_names
        self._names = None  # type: Optional[List[str]]
        self._searches = 0

    def no_such_name(self, name):
        # type: (str) -> Standing
        near = []  # type: List[str]
        if self._searches < _MAX_SEARCHES:
            self._searches += 1
            if self._names is None:
                self._names = sorted(set(self._all_names()))
            typed = name.lower()
            alike = [
                known
                for known in self._names
                if abs(len(known) - len(name)) <= 2
                and (known[0] == typed[0] or known[-1] == typed[-1])
            ]
            near = difflib.get_close_matches(typed, alike, n=1, cutoff=0.7)
        hint = " (did you mean {}?)".format(near[0]) if near else ""
        return unknown("no package is named {}{}".format(name, hint))


def no_such_version(want, available):
    # type: (Want, Iterable[str]) -> Standing
    asked = " ".join(filter(None, (want.target, describe(want.constraint))))
    if want.arch:
        asked += " for " + want.arch
    if want.from_repo:
        asked += " in " + want.from_repo
    others = ", ".join(list(available)[:8]) or "none"
    return unknown("{} is not available; there is: {}".format(asked, others))
