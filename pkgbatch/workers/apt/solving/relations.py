"""Dependencies among the packages as they will be once the marks are carried out."""

from functools import lru_cache
from typing import Any, Dict, Iterable, Iterator, List, Optional, Tuple

import apt_pkg

from pkgbatch.protocol.edges import walk
from pkgbatch.workers.apt.solving.selection import is_same, key

Edges = Dict[str, List[str]]

_MAX_DEPTH = 100
_HARD = ("PreDepends", "Depends")
_WEAK = ("Recommends",)
_NEGATIVE = ("Conflicts", "Breaks")


def _groups(version: Any, kinds: Iterable[str]) -> List[List[Any]]:
    groups = version.depends_list
    return [group for kind in kinds for group in groups.get(kind, ())]


def _targets(group: List[Any]) -> List[Any]:
    return [version for dependency in group for version in dependency.all_targets()]


def installed_suppliers(version: Any) -> Iterator[str]:
    """For each dependency and recommendation, the first installed package that meets it."""
    for group in _groups(version, _HARD + _WEAK):
        yield from _installed(_targets(group))[:1]


class UnmeetableDependencies:
    """Dependencies that no version of any package could meet, whatever the solver chose."""

    def __init__(self) -> None:
        self._known: Dict[int, str] = {}

    def of(self, version: Any, depth: int = 0) -> str:
        """Empty if it has none. A loop, or a very long chain, gets the benefit of the doubt."""
        if version.id not in self._known and depth < _MAX_DEPTH:
            self._known[version.id] = ""
            if not is_same(version, version.parent_pkg.current_ver):
                gaps = (self._of_group(version, group, depth) for group in _groups(version, _HARD))
                self._known[version.id] = next(filter(None, gaps), "")
        return self._known.get(version.id, "")

    def _of_group(self, version: Any, group: List[Any], depth: int) -> str:
        cause = "which no repository has"
        for target in _targets(group):
            gap = self.of(target, depth + 1)
            if not gap:
                return ""
            cause = f"and {gap}"
        needs = (f"{d.target_pkg.name} {d.comp_type} {d.target_ver}".strip() for d in group)
        return f"{key(version.parent_pkg)} depends on {' or '.join(needs)}, {cause}"


class Relations:
    def __init__(self, depcache: Any) -> None:
        self._depcache = depcache

    def future(self, package: Any) -> Optional[Any]:
        if self._depcache.marked_delete(package):
            return None
        if self._depcache.marked_keep(package):
            return package.current_ver
        return self._depcache.get_candidate_ver(package)

    def will_have(self, version: Any) -> bool:
        return is_same(version, self.future(version.parent_pkg))

    def edges(self, moved: Dict[str, Any]) -> Tuple[Edges, Edges]:
        """What each moved package cannot do without, and what else moves because of it."""
        requires: Edges = {name: [] for name in moved}
        attracts: Edges = {name: [] for name in moved}
        weak = _WEAK if apt_pkg.config.find_b("APT::Install-Recommends", True) else ()
        for name, package in moved.items():
            future = self.future(package)
            if future is not None:
                requires[name] += self._chosen(future, _HARD, moved)
                attracts[name] += self._chosen(future, weak, moved)
                attracts[name] += self._displaced(future, moved)
            if package.current_ver is not None:
                for cause in self._forcing_moves(package.current_ver, moved):
                    attracts[cause].append(name)
        return requires, attracts

    def has_pre_depends_loop(self, moved: Dict[str, Any]) -> bool:
        """Then there may be no order in which dpkg can install them."""
        futures = {name: self.future(package) for name, package in moved.items()}
        coming = {name: version for name, version in futures.items() if version is not None}
        needs = lru_cache(maxsize=None)(lambda name: self._suppliers(coming[name], _HARD, coming))
        return any(
            name in walk(self._suppliers(version, ["PreDepends"], coming), needs)
            for name, version in coming.items()
        )

    def _suppliers(self, version: Any, kinds: Iterable[str], among: Dict[str, Any]) -> List[str]:
        targets = (target for group in _groups(version, kinds) for target in _targets(group))
        return [key(v.parent_pkg) for v in targets if key(v.parent_pkg) in among]

    def _chosen(self, version: Any, kinds: Iterable[str], moved: Dict[str, Any]) -> Iterator[str]:
        for group in _groups(version, kinds):
            suppliers = [key(v.parent_pkg) for v in _targets(group) if self.will_have(v)]
            if suppliers and all(name in moved for name in suppliers):
                yield suppliers[0]

    def _displaced(self, version: Any, moved: Dict[str, Any]) -> Iterator[str]:
        for group in _groups(version, _NEGATIVE):
            yield from (name for name in _installed(_targets(group)) if name in moved)

    def _forcing_moves(self, current: Any, moved: Dict[str, Any]) -> Iterator[str]:
        """The moves that an installed version could not have lived with."""
        for group in _groups(current, _HARD):
            targets = _targets(group)
            if not any(map(self.will_have, targets)):
                yield from (name for name in _installed(targets) if name in moved)
        for group in _groups(current, _NEGATIVE):
            rivals = (key(v.parent_pkg) for v in _targets(group) if self.will_have(v))
            yield from (name for name in rivals if name in moved)


def _installed(versions: List[Any]) -> List[str]:
    return [key(v.parent_pkg) for v in versions if is_same(v, v.parent_pkg.current_ver)]
