"""This module finds the security fixes for packages, and says if the host's pins block them."""

from typing import Any, Callable, List, NamedTuple, Optional

import apt_pkg

from pkgbatch.protocol.records import Update
from pkgbatch.workers.apt.metadata.source_list import read_sources
from pkgbatch.workers.apt.solving.selection import key, version_of


class SecurityFix(NamedTuple):
    versions: List[Any]
    """These versions have the fix and are allowed by the host. The best comes first."""
    update: Update


class SecurityFixes:
    """Takes any newer version from a security archive to be a fix."""

    def __init__(self, cache: Any, depcache: Any) -> None:
        self._cache = cache
        self._candidate = depcache.get_candidate_ver
        self._priority = depcache.policy.get_priority
        # No Release field marks a security archive. unattended-upgrades goes by these three too.
        files = [
            file
            for file in cache.file_list
            if any(map(names_security, (file.archive, file.codename, file.label)))
        ]
        self._files = {file.id for file in files}
        self._architectures = {file.architecture or "" for file in files}

    def has_an_archive(self) -> bool:
        """Says whether a source offers security fixes for this architecture, even an empty one."""
        native = apt_pkg.config["APT::Architecture"]
        sources = (source for source in read_sources().list if names_security(source.dist))
        indexes = (index.describe for source in sources for index in source.index_files)
        is_flat_or_native = not self._architectures.isdisjoint(("", native))
        return is_flat_or_native or any(f" {native} Packages " in index for index in indexes)

    def fix_for(self, package: Any) -> Optional[SecurityFix]:
        """Returns the newest fix, if any. For an absent package, any security version counts."""
        current, candidate = package.current_ver, self._candidate(package) or package.current_ver
        fixes = [
            version
            for version in package.version_list  # apt lists the newest first.
            if any(file.id in self._files for file, _ in version.file_list)
            and (current is None or version > current)
        ]
        if not fixes:
            return None
        newest = fixes[0]
        update = Update(key(package), version_of(newest), security=True)
        if not newest <= candidate:
            update = self._outranked(update, newest, candidate)
        reachable = [version for version in fixes if version <= candidate]
        if not reachable:
            return SecurityFix([], update)
        # Like unattended-upgrades, we take the fix itself, unless the host prefers the candidate.
        own = next((version for version in reachable if self._priority(version) >= 0), candidate)
        is_preferred = self._priority(candidate) > self._priority(own) and (
            is_pinned_by_name(candidate, self._priority) or self._vendor_of(current, own)
        )
        return SecurityFix(
            [candidate] if is_preferred or own.id == candidate.id else [own, candidate], update
        )

    def _outranked(self, update: Update, fix: Any, candidate: Any) -> Update:
        """Adds the reason why apt's candidate is older than the fix, and whether that is meant."""
        pinned = (is_pinned_by_name(version, self._priority) for version in (fix, candidate))
        if self._priority(fix) < 0 or any(pinned):
            return update._replace(obstacle="pinned by the host", intended=True)
        vendor = self._vendor_of(fix.parent_pkg.current_ver or candidate, fix)
        if vendor:
            obstacle = f"the fix is not for the build of {vendor}"
            return update._replace(obstacle=obstacle, intended=True)
        return update._replace(
            obstacle=f"a pin or APT::Default-Release ranks {version_of(candidate)} above the "
            f"security archive; see `apt-cache policy {update.key}`"
        )

    def _vendor_of(self, build: Optional[Any], fix: Any) -> str:
        """Names who made the build, if that is evidently not the maker of the fix."""
        if build is None:
            return ""
        # dpkg's record does not say which of several copies of one version is installed.
        copies = (v for v in build.parent_pkg.version_list if v.ver_str == build.ver_str)
        sources = [file for copy in copies for file, _ in copy.file_list if not file.not_source]
        if not sources:  # No source has it any more, so only its own fields can tell.
            theirs, ours = map(self._maintainer, (build, fix))
            return theirs if theirs != ours else ""
        target = apt_pkg.config.get("APT::Default-Release")
        origins = {file.origin or "" for file in sources}
        is_target = any(target in (file.archive, file.codename) for file in sources if target)
        if is_target or not origins.isdisjoint(file.origin or "" for file, _ in fix.file_list):
            return ""
        return ", ".join(sorted(filter(None, origins))) or sources[0].site or "another source"

    def _maintainer(self, version: Any) -> str:
        records = apt_pkg.PackageRecords(self._cache)
        records.lookup(version.file_list[0])
        return str(records.maintainer)


def is_pinned_by_name(version: Any, priority: Callable[[Any], int]) -> bool:
    """Says whether a pin names the package, and not just a source."""
    return priority(version) != max(priority(file) for file, _ in version.file_list)


def names_security(name: Optional[str]) -> bool:
    return f"-{name}".lower().endswith("-security")
