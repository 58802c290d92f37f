"""This module asks apt-get how far an upgrade can go while some packages stay as they are."""

from contextlib import suppress
from typing import Any, Dict, List, Optional

import apt_pkg

from pkgbatch.protocol.names import is_excluded
from pkgbatch.protocol.records import Want
from pkgbatch.workers.apt.solving.apt_get import simulate
from pkgbatch.workers.apt.solving.exact_builds import preferences
from pkgbatch.workers.apt.solving.selection import version_of
from pkgbatch.workers.replies import NoSolution

VersionsByKey = Dict[str, Any]
"""This maps a package's key to one of apt's version objects."""
NewVersions = Dict[str, Optional[str]]


class UpgradeSearch:
    """Simulates upgrades under pins that keep the `staying` packages in place."""

    def __init__(
        self, cache: Any, depcache: Any, want: Want, staying: List[str], scratch: str
    ) -> None:
        self._cache = cache
        self._candidate = depcache.get_candidate_ver
        self._is_broken = bool(depcache.broken_count)
        self._want = want
        self._scratch = scratch
        self._staying = self._current(staying)
        self._excluded = self._excluded_newcomers() if want.excluded else []

    def everything(self, newer: VersionsByKey) -> VersionsByKey:
        """Returns the `newer` versions that `apt-get upgrade` takes, and the packages it adds."""
        wanted = self._movable(newer)
        moves = self._upgrade(wanted, {}) if wanted else {}
        upgrades = _taken(wanted, moves)
        new = {key: self._cache[key] for key in moves if self._cache[key].current_ver is None}
        added = {
            key: version
            for key, package in new.items()
            for version in [*package.version_list, self._candidate(package)]  # The last match wins.
            if version is not None and version.ver_str == moves[key]
        }
        return {**upgrades, **added} if upgrades else {}

    def fixes(self, versions: Dict[str, List[Any]], newer: VersionsByKey) -> VersionsByKey:
        """Takes as many fixes as it can, and tries the ways that move the fewest others first."""
        # `versions` has the fixed versions of each package, from the fix itself to the newest.
        exact = self._movable({key: each[0] for key, each in versions.items() if each})
        newest = {key: versions[key][-1] for key in exact}
        bystanders = self._current([key for key in newer if key not in exact])
        taken = self._try_together({}, exact, bystanders)
        taken = self._try_together(taken, exact, {})
        taken = self._one_by_one(taken, exact)
        # Binaries of one source may have to move on together.
        taken = self._try_together(taken, newest, {})
        return self._one_by_one(taken, {k: v for k, v in newest.items() if v is not exact[k]})

    def _try_together(
        self, taken: VersionsByKey, wanted: VersionsByKey, fixed: VersionsByKey
    ) -> VersionsByKey:
        """Returns what one upgrade takes of `wanted`, if that adds to `taken`, or else `taken`."""
        if len(taken) == len(wanted):
            return taken
        try:
            other = _taken(wanted, self._upgrade(wanted, fixed))
        except NoSolution:
            if self._is_broken:
                raise
            return taken  # An upgrade can trip over a recommendation, where an install does not.
        return other if other.keys() > taken.keys() else taken

    def _one_by_one(self, taken: VersionsByKey, wanted: VersionsByKey) -> VersionsByKey:
        """Adds each package that `apt-get install` finds a way for, though an upgrade gave up."""
        earlier = taken
        for key in sorted(wanted.keys() - taken.keys()):
            more = {**taken, key: wanted[key]}
            names = [f"{v.parent_pkg.get_fullname(False)}={v.ver_str}" for v in more.values()]
            options = [*self._pin_options({}), "-oAPT::Get::Upgrade-By-Source-Package=false"]
            with suppress(NoSolution):
                moves = simulate([*options, "--", *names])
                may_remove = self._want.may_remove or all(moves.values())
                if (
                    may_remove
                    and self._staying.keys().isdisjoint(moves)
                    and not self._downgrades(moves)
                ):
                    taken = more
        # One that was refused may fit beside those that came after it.
        return taken if taken is earlier else self._one_by_one(taken, wanted)

    def _upgrade(self, wanted: VersionsByKey, fixed: VersionsByKey) -> NewVersions:
        """Simulates an upgrade towards `wanted`, in which the `fixed` versions do not move."""
        # A pin would also override phased updates, so a version that is the candidate gets none.
        others = {k: v for k, v in wanted.items() if v.id != self._candidate(v.parent_pkg).id}
        options = self._pin_options({**others, **fixed})
        moves = simulate(options, ["dist-upgrade"]) if self._want.may_remove else {}
        # A pin keeps a package from moving, but not from being removed.
        if not self._want.may_remove or self._staying.keys() & moves.keys():
            moves = simulate(options, ["upgrade", "--with-new-pkgs"])
        older = [key for key in self._downgrades(moves) if key not in fixed]
        if older:  # apt may make room by a downgrade, which nobody asked for.
            return self._upgrade(wanted, {**fixed, **self._current(older)})
        return moves

    def _pin_options(self, versions: VersionsByKey) -> List[str]:
        """Returns options that pin these versions and the staying ones, and bar the excluded."""
        pins = ((key, version_of(v)) for key, v in {**versions, **self._staying}.items())
        path = preferences(pins, self._scratch, "upgrade")
        with open(path, "a") as stream:
            for name in self._excluded:
                stream.write(f"\n\nPackage: {name}\nPin: version *\nPin-Priority: -1\n")
        return [f"-oDir::Etc::preferences={path}"]

    def _excluded_newcomers(self) -> List[str]:
        absent = (p for p in self._cache.packages if p.has_versions and p.current_ver is None)
        excluded = (p for p in absent if is_excluded(self._want, p.name, p.get_fullname(True)))
        return [package.get_fullname(False) for package in excluded]

    def _downgrades(self, moves: NewVersions) -> List[str]:
        current = self._current([key for key, version in moves.items() if version])
        return [k for k, v in current.items() if apt_pkg.version_compare(moves[k], v.ver_str) < 0]

    def _current(self, keys: List[str]) -> VersionsByKey:
        versions = {key: self._cache[key].current_ver for key in keys}
        return {key: version for key, version in versions.items() if version is not None}

    def _movable(self, versions: VersionsByKey) -> VersionsByKey:
        return {key: version for key, version in versions.items() if key not in self._staying}


def _taken(wanted: VersionsByKey, moves: NewVersions) -> VersionsByKey:
    return {key: version for key, version in wanted.items() if moves.get(key) == version.ver_str}
