"""This module finds the security fixes that advisories name for installed packages."""

from pkgbatch.protocol.records import Update
from pkgbatch.workers.rpm.nevra import key

MYPY = False
if MYPY:
    from typing import Dict, List, Optional

    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.catalogue import Catalogue
    from pkgbatch.workers.rpm.nevra import Rpm


class SecurityFixes(object):
    """Reads the repositories' advisories on first use, and matches them with builds on offer."""

    def __init__(self, backend, catalogue):
        # type: (Backend, Catalogue) -> None
        self._backend = backend
        self._versions = backend.versions
        self._catalogue = catalogue
        self._fixed_in = None  # type: Optional[Dict[str, List[str]]]
        self._blocked = None  # type: Optional[Dict[str, Update]]

    def fixed_in(self, name):
        # type: (str) -> List[str]
        """Returns the versions that security advisories name, newest first."""
        if self._fixed_in is None:
            self._fixed_in = {}
            for package, version in self._catalogue.security_fixes():
                self._fixed_in.setdefault(package, []).append(version)
        return sorted(self._fixed_in.get(name, ()), key=self._versions.sort_key, reverse=True)

    def has_newer_fix(self, installed):
        # type: (Rpm) -> bool
        """Says whether an advisory names a newer version, even one that the host hides."""
        fixed = self.fixed_in(installed.name)
        return bool(fixed) and self._versions.compare(fixed[0], installed.version) > 0

    def fix_for(self, installed):
        # type: (Rpm) -> Optional[Update]
        """Returns the oldest build that has the newest fix on offer, if there is one."""
        compare = self._versions.compare
        newer = [
            package
            for package in self._catalogue.with_key(key(installed))
            if compare(package.version, installed.version) > 0
        ]
        for fixed in self.fixed_in(installed.name):
            carriers = [package for package in newer if compare(package.version, fixed) >= 0]
            if carriers and compare(fixed, installed.version) > 0:
                oldest = min(carriers, key=lambda p: self._versions.sort_key(p.version))
                return self._update(installed, oldest)
        for obsoleter in self._catalogue.obsoleters_of(key(installed)):
            fixes = self.fixed_in(obsoleter.name)
            is_fix = any(compare(obsoleter.version, fixed) == 0 for fixed in fixes)
            if is_fix and obsoleter.name != installed.name:
                # The fix is the obsoleter's, and may not be needed.
                return Update(key(installed), "")
        return self.blocked_fixes().get(key(installed))

    def blocked_fixes(self):
        # type: () -> Dict[str, Update]
        """Maps keys to the fixes that are hidden since they obsolete a name with a version lock."""
        if self._blocked is None:
            found = filter(None, map(self._blocked_fix, self._catalogue.hidden_builds()))
            self._blocked = {update.key: update for update in found}
        return self._blocked

    def _blocked_fix(self, build):
        # type: (Rpm) -> Optional[Update]
        """Returns a build as an update, if it is a fix that a lock on another name hides."""
        obsoleted = [text.split()[0] for text in self._catalogue.relations(build)["obsoletes"]]
        locked = self._backend.version_locks.kinds(obsoleted + [build.name]) if obsoleted else {}
        own = [p for p in self._catalogue.with_key(key(build)) if p.installed] if locked else []
        if not own or build.name in locked:
            return None
        compare = self._versions.compare
        fixed = self.fixed_in(build.name)
        if not any(compare(v, own[-1].version) > 0 >= compare(v, build.version) for v in fixed):
            return None
        update = self._update(own[-1], build)
        obstacle = "it obsoletes %s, which has a version lock" % min(locked)
        return update._replace(obstacle=update.obstacle or obstacle)

    def _update(self, installed, fix):
        # type: (Rpm, Rpm) -> Update
        """Describes the fix, and marks it as not meant for this host if the vendors differ."""
        update = Update(key(installed), fix.version, security=True)
        own = [p for p in self._catalogue.with_key(key(installed)) if p.installed]
        vendors = [self._catalogue.vendor(p) for p in own[:1] + [fix]]
        if all(vendors) and vendors[0] != vendors[-1]:
            obstacle = "the fix is not for the build of " + vendors[0]
            return update._replace(obstacle=obstacle, intended=True)
        return update
