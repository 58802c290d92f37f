"""Finds the security fixes for installed packages, and what the host's pins make of them."""

from typing import Any, List, NamedTuple, Optional

from pkgbatch.workers.apt.metadata import read_sources
from pkgbatch.workers.apt.selection import key, version_of
from pkgbatch.workers.protocol import Update


class Fix(NamedTuple):
    versions: List[Any]
    """The versions that have the fix and that the host allows, best first."""
    update: Update


class Security:
    def __init__(self, cache: Any, depcache: Any) -> None:
        self._candidate = depcache.get_candidate_ver
        self._priority = depcache.policy.get_priority
        # A Release file has no field that says so; unattended-upgrades goes by the same three.
        self._files = {
            file.id
            for file in cache.file_list
            if any(map(_names_security, (file.archive, file.codename, file.label)))
        }

    def has_an_archive(self) -> bool:
        """An archive that is still empty has no list of packages."""
        return bool(self._files) or any(_names_security(s.dist) for s in read_sources().list)

    def fix_for(self, package: Any) -> Optional[Fix]:
        """For a package that is not installed, any version from a security archive is a fix."""
        current, candidate = package.current_ver, self._candidate(package) or package.current_ver
        fixes = [
            version
            for version in package.version_list  # newest first
            if any(file.id in self._files for file, _ in version.file_list)
            and (current is None or version > current)
        ]
        if not fixes:
            return None
        allowed = [v for v in fixes if v <= candidate and self._priority(v) >= 0]
        newest = fixes[0]
        update = Update(key(package), version_of(newest), security=True)
        if not newest <= candidate:
            update = self._outranked(update, newest, candidate)
        if not any(version <= candidate for version in fixes):
            return Fix([], update)
        # As unattended-upgrades does, take the fix itself, unless the host prefers another source.
        own = [v for v in allowed[:1] if self._priority(v) >= self._priority(candidate)]
        return Fix([*own, *([] if own and own[0].id == candidate.id else [candidate])], update)

    def _outranked(self, update: Update, fix: Any, candidate: Any) -> Update:
        if self._priority(fix) < 0 or any(map(self._is_pinned, (fix, candidate))):
            return update._replace(obstacle="pinned by the host", intended=True)
        origins = [
            {file.origin for file, _ in v.file_list if file.origin} for v in (fix, candidate)
        ]
        if all(origins) and origins[0].isdisjoint(origins[1]):
            vendor = ", ".join(sorted(origins[1]))
            return update._replace(
                obstacle=f"the host prefers the build of {vendor}", intended=True
            )
        return update._replace(
            obstacle=f"a pin or APT::Default-Release ranks {version_of(candidate)} above the "
            f"security archive; see `apt-cache policy {update.key}`"
        )

    def _is_pinned(self, version: Any) -> bool:
        """Whether a pin names the package, and not just a source."""
        return bool(self._priority(version) != max(self._priority(f) for f, _ in version.file_list))


def _names_security(name: Optional[str]) -> bool:
    return f"-{name}".lower().endswith("-security")
