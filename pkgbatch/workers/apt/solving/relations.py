"""This module follows dependencies between apt's version objects, once a solution is marked."""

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
    """Returns the version's relations of these kinds. Each is a list of alternatives."""
    groups = version.depends_list
    return [group for kind in kinds for group in groups.get(kind, ())]


def _targets(group: List[Any]) -> List[Any]:
    return [version for dependency in group for version in dependency.all_targets()]


def installed_suppliers(version: Any) -> Iterator[str]:
    """Yields the first installed package that meets each dependency and recommendation."""
    for group in _groups(version, _HARD + _WEAK):
        yield from _installed(_targets(group))[:1]


class UnmeetableDependencies:
    """Finds dependencies that no version of any package could meet, whatever the solver chose."""

    def __init__(self) -> None:
        self._known: Dict[int, str] = {}

    def of(self, version: Any, depth: int = 0) -> str:
        """Describes one such dependency, if any. A loop or a very long chain counts as meetable."""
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
    """Answers questions about the host as it will be once the marks are carried out."""

    def __init__(self, depcache: Any) -> None:
        self._depcache = depcache

    def future(self, package: Any) -> Optional[Any]:
        """Returns the version that the package will have, or None if it will be absent."""
        if self._depcache.marked_delete(package):
            return None
        if self._depcache.marked_keep(package):
            return package.current_ver
        return self._depcache.get_candidate_ver(package)

    def will_have(self, version: Any) -> bool:
        return is_same(version, self.future(version.parent_pkg))

    def edges(self, moved: Dict[str, Any]) -> Tuple[Edges, Edges]:
        """Maps each moved package to those that it needs, and to others that it makes move."""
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
        """Says whether a package needs itself first, so that dpkg may find no order to work in."""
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
        """Yields a supplier for each relation that only moving packages will meet."""
        for group in _groups(version, kinds):
            suppliers = [key(v.parent_pkg) for v in _targets(group) if self.will_have(v)]
            if suppliers and all(name in moved for name in suppliers):
                yield suppliers[0]

    def _displaced(self, version: Any, moved: Dict[str, Any]) -> Iterator[str]:
        """Yields the installed packages that move because this version conflicts with them."""
        for group in _groups(version, _NEGATIVE):
            yield from (name for name in _installed(_targets(group)) if name in moved)

    def _forcing_moves(self, current: Any, moved: Dict[str, Any]) -> Iterator[str]:
        """Yields the moving packages that would break this installed version if it stayed."""
        for group in _groups(current, _HARD):
            targets = _targets(group)
            if not any(map(self.will_have, targets)):
                yield from (name for name in _installed(targets) if name in moved)
        for group in _groups(current, _NEGATIVE):
            rivals = (key(v.parent_pkg) for v in _targets(group) if self.will_have(v))
            yield from (name for name in rivals if name in moved)


def _installed(versions: List[Any]) -> List[str]:
    return [key(v.parent_pkg) for v in versions if is_same(v, v.parent_pkg.current_ver)]
