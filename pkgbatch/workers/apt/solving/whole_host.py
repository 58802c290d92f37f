"""This module finds the packages that an upgrade or an autoremove of the whole host would move."""

import os
from typing import Any, Iterable, List

import apt_pkg

from pkgbatch.protocol.names import why_left_alone
from pkgbatch.protocol.records import Update, Want
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.database.dpkg import DpkgDatabase
from pkgbatch.workers.apt.solving.security import SecurityFixes
from pkgbatch.workers.apt.solving.selection import Choice, version_of
from pkgbatch.workers.apt.solving.upgrade_search import UpgradeSearch
from pkgbatch.workers.replies import NoSolution, autoremoval, refused, standing

_NO_ARCHIVE = (
    "apt has no security archive for this architecture, so no fix can be told from another update; "
    "add one, or use `upgrade: all`"
)


class WholeHostSelection:
    """Makes the `Choice` for such a want, and leaves held and excluded packages alone."""

    def __init__(self, cache: Any, depcache: Any, database: DpkgDatabase, scratch: str) -> None:
        self._cache, self._depcache = cache, depcache
        self._database = database
        self._scratch = scratch
        self._installed = {k: cache[k] for k, entry in database.entries.items() if entry.present}

    def upgrade(self, want: Want) -> Choice:
        """Chooses `all` upgrades or `security` fixes, and says why any that is due is left out."""
        security = SecurityFixes(self._cache, self._depcache)
        if want.target == "security" and not security.has_an_archive():
            return Choice(refused("unsupported", _NO_ARCHIVE))
        found = {key: security.fix_for(package) for key, package in self._installed.items()}
        fixes = {key: fix for key, fix in found.items() if fix}
        newer = {
            key: self._depcache.get_candidate_ver(package)
            for key, package in self._installed.items()
            if self._depcache.is_upgradable(package)
        }
        reasons = {key: self._why_staying(want, key) for key in self._installed}
        staying = [key for key, why in reasons.items() if why]
        search = UpgradeSearch(self._cache, self._depcache, want, staying, self._scratch)
        try:
            if want.target == "all":
                coming = search.everything(newer)
            else:
                coming = search.fixes({key: fix.versions for key, fix in fixes.items()}, newer)
        except NoSolution as error:
            return Choice(refused("unsolvable", str(error)))

        moving = {key: [version] for key, version in coming.items() if key in self._installed}
        added = [version for key, version in coming.items() if key not in self._installed]
        updates = {
            key: Update(key, version_of(v)) for key, v in newer.items() if want.target == "all"
        }
        updates.update((key, fix.update) for key, fix in fixes.items())
        for key, update in updates.items():
            if reasons[key]:
                updates[key] = update._replace(obstacle=reasons[key], intended=True)
            elif key not in moving and not update.obstacle:
                updates[key] = update._replace(obstacle="kept back by apt")
        due = standing(not moving, moving)._replace(updates=list(updates.values()))
        return Choice(due, moving, added=added)

    def autoremove(self, want: Want) -> Choice:
        """Chooses the unused packages. It changes marks in `depcache`, which the caller resets."""
        reasons = {key: self._why_staying(want, key) for key in self._unused(want, ())}
        running = f"-{os.uname().release}"
        staying = [
            package
            for key, package in self._installed.items()
            if self._why_staying(want, key) or package.name.endswith(running)
        ]
        unused = self._unused(want, staying)
        return Choice(autoremoval(unused, reasons))

    def _unused(self, want: Want, staying: Iterable[Any]) -> List[str]:
        depcache = self._depcache
        weak = () if want.keeps_recommended else ("Recommends", "Suggests")
        settings = {f"APT::AutoRemove::{relation}Important": "false" for relation in weak}
        # apt looks for unused packages when the group ends.
        with configuration.temporarily(settings), apt_pkg.ActionGroup(depcache):
            for package in staying:
                depcache.mark_auto(package, False)
        return [key for key, package in self._installed.items() if depcache.is_garbage(package)]

    def _why_staying(self, want: Want, key: str) -> str:
        name = key.partition(":")[0]
        return "held" if self._database[key].held else why_left_alone(want, key, name)
