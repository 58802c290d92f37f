"""Guards remember what states have achieved, so that no later one undoes it by accident."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from pkgbatch.engine.values import Outcomes, Request
from pkgbatch.protocol.names import is_pattern
from pkgbatch.providers import Constraint, Entry, Standing, Want

_FOREIGN = re.compile(r"(:\w+|\.(i\d86|ppc|s390))$")


def without_architecture(key: str) -> str:
    return _FOREIGN.sub("", key)


class _Guard(NamedTuple):
    request: Request
    present: bool
    constraint: Constraint


class Guards:
    def __init__(self, admits: Callable[[Constraint, str], bool]) -> None:
        self._admits = admits
        self._by_package: dict[str, list[_Guard]] = defaultdict(list)
        self._by_name: dict[str, list[_Guard]] = defaultdict(list)
        self._by_pattern: list[tuple[str, _Guard]] = []

    def add(self, outcomes: Outcomes) -> None:
        """Guards the wants that are met. A state that failed is guarded only if all of them are."""
        for request, outcome in outcomes.items():
            if (outcome.failure and not outcome.met) or not request.names_packages:
                continue
            for item, standing in outcome.judged.items():
                want = item.want
                if want.removes and "*" in want.target:  # Nothing new may match it either.
                    self._by_pattern.append((want.target, _Guard(request, False, want.constraint)))
                elif want.removes and not want.arch:  # No other architecture may take its place.
                    self._by_name[want.target].append(_Guard(request, False, want.constraint))
                if standing.verdict == "met":
                    self._add_packages(request, want, standing)

    def add_members(self, outcomes: Outcomes) -> None:
        """Guards the packages that an unmet pattern or group has already."""
        for request, outcome in outcomes.items():
            for item, standing in outcome.judged.items():
                want = item.want
                has_members = want.kind == "group" or _is_pattern(want)
                if has_members and standing.verdict == "unmet" and not want.removes:
                    self._add_packages(request, want, standing)

    def _add_packages(self, request: Request, want: Want, standing: Standing) -> None:
        for key in standing.packages:
            for constraint in _acceptable(want, standing, key):
                self._by_package[key].append(_Guard(request, not want.removes, constraint))

    def undone_by(self, key: str, before: Entry, after: Entry) -> list[Request]:
        """Returns the requests that this change would undo. A broken guard protects nothing."""
        matching = [guard for pattern, guard in self._by_pattern if fnmatchcase(key, pattern)]
        guards = (
            *self._by_package.get(key, ()),
            *matching,
            *self._by_name.get(without_architecture(key), ()),
        )
        broken = (g for g in guards if not self._holds(g, after) and self._holds(g, before))
        return list(dict.fromkeys(guard.request for guard in broken))

    def _holds(self, guard: _Guard, entry: Entry) -> bool:
        versions = entry.versions if entry.present else ()
        return guard.present == any(self._admits(guard.constraint, v) for v in versions)


def _is_pattern(want: Want) -> bool:
    return want.kind == "name" and is_pattern(want.target)


def _acceptable(want: Want, standing: Standing, key: str) -> Iterator[Constraint]:
    """Yields each constraint that the package must go on meeting."""
    if standing.version:
        yield (("=", standing.version),)
        return
    # The constraint on a capability is about the provided version, not about the package's.
    if standing.unfit is None or _is_pattern(want):
        yield want.constraint
    if standing.unfit is not None:
        yield tuple(("!=", version) for provider, version in standing.unfit if provider == key)
