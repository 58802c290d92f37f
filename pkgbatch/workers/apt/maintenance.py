"""What an upgrade or an autoremove stands for on this host. apt itself is asked."""

import os
from typing import Any, Dict, List

import apt_pkg

from pkgbatch.workers.answers import Unsolvable, refused, standing
from pkgbatch.workers.apt.builds import preferences
from pkgbatch.workers.apt.database import Database
from pkgbatch.workers.apt.selection import Choice
from pkgbatch.workers.apt.simulation import simulate
from pkgbatch.workers.protocol import Want
from pkgbatch.workers.sparing import skipped_note, why_spared


class Maintenance:
    def __init__(self, cache: Any, depcache: Any, database: Database, scratch: str) -> None:
        self._depcache, self._database, self._scratch = depcache, database, scratch
        self._installed = {k: cache[k] for k, entry in database.entries.items() if entry.present}

    def upgrade(self, want: Want) -> Choice:
        candidate = self._depcache.get_candidate_ver
        newer = {k: p for k, p in self._installed.items() if self._depcache.is_upgradable(p)}
        spared = {key: why for key in newer for why in [self._why_spared(want, key)] if why}
        due = [k for k, p in newer.items() if want.target == "all" or _has_fix(p, candidate(p))]
        try:
            moves = self._simulate(want, list(spared)) if set(due) - set(spared) else {}
        except Unsolvable as error:
            return Choice(refused("unsolvable", str(error)))
        versions = {key: [candidate(newer[key])] for key in due if moves.get(key)}
        skipped = {key: spared.get(key, "kept back by apt") for key in due if key not in versions}
        return Choice(standing(not versions, versions, note=skipped_note(skipped)), versions)

    def _simulate(self, want: Want, spared: List[str]) -> Dict[str, Any]:
        """Pinned where they are, the spared packages keep back whatever needs them newer."""
        pins = ((key, self._database[key].versions[0]) for key in spared)
        path = preferences(pins, self._scratch, "spared")
        verb = ["dist-upgrade"] if want.may_remove else ["upgrade", "--with-new-pkgs"]
        return simulate([f"-oDir::Etc::preferences={path}"], verb)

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


def _has_fix(package: Any, candidate: Any) -> bool:
    """Whether the way to the candidate leads over a version from a security archive."""
    return any(
        f"-{release}".lower().endswith("-security")
        for version in package.version_list
        if package.current_ver < version <= candidate
        for file, _ in version.file_list
        for release in (file.archive, file.codename, file.label)
    )
