"""What an upgrade or an autoremove stands for on this host. apt itself is asked."""

import os
from typing import Any, Dict, List

import apt_pkg

from pkgbatch.workers.answers import Unsolvable, refused, standing
from pkgbatch.workers.apt.builds import preferences
from pkgbatch.workers.apt.database import Database
from pkgbatch.workers.apt.security import Fix, Security
from pkgbatch.workers.apt.selection import Choice, version_of
from pkgbatch.workers.apt.simulation import simulate
from pkgbatch.workers.protocol import Update, Want
from pkgbatch.workers.sparing import is_excluded, why_spared

_NO_ARCHIVE = (
    "none of apt's sources is a security archive, so no fix can be told from another update; "
    "add one, or use `upgrade: all`"
)


class Maintenance:
    def __init__(self, cache: Any, depcache: Any, database: Database, scratch: str) -> None:
        self._cache, self._depcache = cache, depcache
        self._database, self._scratch = database, scratch
        self._installed = {k: cache[k] for k, entry in database.entries.items() if entry.present}

    def upgrade(self, want: Want) -> Choice:
        security = Security(self._cache, self._depcache)
        if want.target == "security" and not security.has_an_archive():
            return Choice(refused("unsupported", _NO_ARCHIVE))
        found = {key: security.fix_for(package) for key, package in self._installed.items()}
        fixes = {key: fix for key, fix in found.items() if fix}
        newer = {
            key: self._depcache.get_candidate_ver(package)
            for key, package in self._installed.items()
            if self._depcache.is_upgradable(package)
        }
        spared = {key: self._why_spared(want, key) for key in {*newer, *fixes}}
        staying = {key: self._installed[key].current_ver for key, why in spared.items() if why}
        try:
            if want.target == "all":
                moving = self._feasible(want, _without(newer, staying), staying)
            else:
                moving = self._patch(want, _without(fixes, staying), newer, staying)
        except Unsolvable as error:
            return Choice(refused("unsolvable", str(error)))

        updates = {
            key: Update(key, version_of(v)) for key, v in newer.items() if want.target == "all"
        }
        updates.update((key, fix.update) for key, fix in fixes.items())
        for key, update in updates.items():
            if spared[key]:
                updates[key] = update._replace(obstacle=spared[key], intended=True)
            elif key not in moving and not update.obstacle:
                updates[key] = update._replace(obstacle="kept back by apt")
        due = standing(not moving, moving)._replace(updates=list(updates.values()))
        return Choice(due, {key: [version] for key, version in moving.items()})

    def _patch(
        self, want: Want, fixes: Dict[str, Fix], newer: Dict[str, Any], staying: Dict[str, Any]
    ) -> Dict[str, Any]:
        """Takes each fix in the least intrusive way that apt can install."""
        exact = {key: fix.versions[0] for key, fix in fixes.items() if fix.versions}
        newest = {key: fixes[key].versions[-1] for key in exact}
        bystanders = {key: self._installed[key].current_ver for key in _without(newer, exact)}
        moving = self._feasible(want, exact, {**staying, **bystanders})
        if len(moving) < len(exact):
            moving = _better(moving, self._feasible(want, exact, staying))
        if len(moving) < len(exact):
            moving = _better(moving, self._feasible(want, {**newest, **moving}, staying))
        if len(moving) < len(exact):  # binaries of one source may have to move on together
            moving = _better(moving, self._feasible(want, newest, staying))
        # apt may keep one fix back while it tries another, and never return to it.
        for key in sorted(_without(exact, moving)):
            others = {k: self._installed[k].current_ver for k in exact if k not in (key, *moving)}
            if others and key not in moving:
                one_more = self._feasible(want, {**moving, key: exact[key]}, {**staying, **others})
                moving = _better(moving, one_more)
        return moving

    def _feasible(
        self, want: Want, wanted: Dict[str, Any], fixed: Dict[str, Any]
    ) -> Dict[str, Any]:
        """The wanted versions that `apt-get upgrade` takes while the fixed ones stay."""
        if not wanted:
            return {}
        # A pin also overrides phasing, so a candidate gets none.
        candidate = self._depcache.get_candidate_ver
        others = {key: v for key, v in wanted.items() if v.id != candidate(v.parent_pkg).id}
        pins = ((key, version_of(version)) for key, version in {**others, **fixed}.items())
        path = preferences(pins, self._scratch, "upgrade")
        with open(path, "a") as stream:
            stream.writelines(
                f"\n\nPackage: {name}\nPin: version *\nPin-Priority: -1\n"
                for name in self._excluded_newcomers(want)
            )
        options = [f"-oDir::Etc::preferences={path}"]
        moves = simulate(options, ["dist-upgrade"]) if want.may_remove else {}
        # A pin keeps a package from moving, but not from being removed.
        gone = (key for key, version in moves.items() if version is None)
        if not want.may_remove or any(self._why_spared(want, key) for key in gone):
            moves = simulate(options, ["upgrade", "--with-new-pkgs"])
        older = {
            key: package.current_ver
            for key, package in self._installed.items()
            if moves.get(key)
            and apt_pkg.version_compare(moves[key], package.current_ver.ver_str) < 0
        }
        if _without(older, fixed):  # apt may make room by a downgrade, which nobody asked for
            return self._feasible(want, _without(wanted, older), {**fixed, **older})
        return {key: v for key, v in wanted.items() if moves.get(key) == v.ver_str}

    def _excluded_newcomers(self, want: Want) -> List[str]:
        if not want.excluded:
            return []
        absent = (p for p in self._cache.packages if p.has_versions and p.current_ver is None)
        return [
            p.get_fullname(False) for p in absent if is_excluded(want, p.name, p.get_fullname(True))
        ]

    def autoremove(self, want: Want) -> Choice:
        """Leaves marks in the dependency cache."""
        depcache, running = self._depcache, f"-{os.uname().release}"
        with apt_pkg.ActionGroup(depcache):
            for key, package in self._installed.items():
                if self._why_spared(want, key) or package.name.endswith(running):
                    depcache.mark_auto(package, False)
        unused = [key for key, package in self._installed.items() if depcache.is_garbage(package)]
        return Choice(standing(not unused, unused))

    def _why_spared(self, want: Want, key: str) -> str:
        return "held" if self._database[key].held else why_spared(want, key, key.partition(":")[0])


def _without(entries: Dict[str, Any], unwanted: Dict[str, Any]) -> Dict[str, Any]:
    return {key: value for key, value in entries.items() if key not in unwanted}


def _better(settled: Dict[str, Any], other: Dict[str, Any]) -> Dict[str, Any]:
    """The other way is better if it moves the same packages and more."""
    return other if other.keys() > settled.keys() else settled
