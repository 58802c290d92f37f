"""Which package and which versions a want stands for, given the metadata."""

import os
from typing import Any, List, NamedTuple, Optional

import apt_pkg

from ..near import Spelling, no_such_version
from ..records import REMOVALS, Standing, Want, refused, standing, unknown
from .database import Database, key_of, without_zero_epoch
from .standing import VERSIONS, inspect, name_and_arch


class Choice(NamedTuple):
    standing: Standing
    versions: List[Any] = []
    """The acceptable versions of one package, best first."""


def key(package: Any) -> str:
    return key_of(package.name, package.architecture)


def spelt(version: Any) -> str:
    return without_zero_epoch(version.ver_str)


class Selection:
    def __init__(self, cache: Any, depcache: Any, database: Database) -> None:
        self._cache = cache
        self._depcache = depcache
        self._database = database
        self._spelling = Spelling(lambda: (p.name for p in cache.packages if p.has_versions))

    def package(self, package_key: str) -> Optional[Any]:
        return self._cache[package_key] if package_key in self._cache else None  # noqa: SIM401

    def choose(self, want: Want) -> Choice:
        known = inspect(want, self._database)
        if known.verdict in ("met", "refused") or want.ensure in REMOVALS:
            return Choice(known)
        if want.kind == "file":
            return self._choose_file(want, known)
        if want.from_repo and not apt_pkg.config.get("APT::Default-Release"):
            return Choice(unknown(f"no repository has the release {want.from_repo}"))
        name, arch = name_and_arch(want)
        packages = self._real(name, arch) or self._providers(key_of(name, arch))
        if not packages:
            elsewhere = [
                f"{spelt(p.version_list[0])} for {p.architecture}" for p in self._real(name, None)
            ]
            if elsewhere:
                return Choice(no_such_version(want._replace(from_repo=None), elsewhere))
            return Choice(self._spelling.no_such_name(want.target))
        packages = [p for p in packages if self._is_installed(p)][:1] or packages
        if len(packages) > 1:
            names = ", ".join(sorted(map(key, packages)))
            return Choice(refused(f"{want.target} has several providers; name one of: {names}"))
        return self._choose_version(want, packages[0])

    def _real(self, name: str, arch: Optional[str]) -> List[Any]:
        own = self.package(key_of(name, arch))
        if own is not None and self._exists(own):
            return [own]
        foreign = (self.package(f"{name}:{other}") for other in apt_pkg.get_architectures())
        return [] if arch else [p for p in foreign if p is not None and self._exists(p)][:1]

    def _providers(self, package_key: str) -> List[Any]:
        virtual = self.package(package_key)
        found = {}
        for _, _, version in virtual.provides_list if virtual is not None else ():
            package = version.parent_pkg
            current = package.current_ver or self._depcache.get_candidate_ver(package)
            if current is not None and current.id == version.id:
                found[key(package)] = package
        # A multi-arch provider appears once for each architecture.
        own = (
            [p for p in found.values() if p.architecture == virtual.architecture] if virtual else []
        )
        return own or list(found.values())

    def _exists(self, package: Any) -> bool:
        return package.current_ver is not None or any(v.downloadable for v in package.version_list)

    def _is_installed(self, package: Any) -> bool:
        return bool(self._database[key(package)].condition == "installed")

    def _choose_version(self, want: Want, package: Any) -> Choice:
        offered = self._offered(package)
        versions = [v for v in offered if VERSIONS.admits(want.constraint, spelt(v))]
        current = package.current_ver
        fits = current is not None and VERSIONS.admits(want.constraint, spelt(current))
        if fits and (want.ensure != "latest" or not versions or not versions[0] > current):
            settled = spelt(current) if want.ensure == "latest" else ""
            # A half-unpacked package needs its archive again, whichever version there still is.
            lost = (
                self._database.status[key(package)] == "half-installed" and not current.downloadable
            )
            if not (lost and versions):
                return Choice(
                    standing(self._is_installed(package), [key(package)], settled), [current]
                )
        if not versions:
            return Choice(no_such_version(want._replace(from_repo=None), map(spelt, offered)))
        if want.ensure == "latest":
            return Choice(standing(False, [key(package)], spelt(versions[0])), versions[:1])
        return Choice(standing(False, [key(package)]), versions)

    def _offered(self, package: Any) -> List[Any]:
        """The candidate, and then the rest by pin priority. A negative pin forbids a version."""
        candidate = self._depcache.get_candidate_ver(package)
        priority = self._depcache.policy.get_priority
        others = [v for v in package.version_list if v.downloadable and priority(v) >= 0]
        others.sort(key=lambda version: -priority(version))
        if candidate is None:
            return others
        return [candidate] + [version for version in others if version.id != candidate.id]

    def _choose_file(self, want: Want, known: Standing) -> Choice:
        package = self.package(known.packages[0])
        path = os.path.realpath(want.target)
        for version in package.version_list if package is not None else ():
            if any(os.path.realpath(file.filename) == path for file, _ in version.file_list):
                return Choice(known, [version])
        return Choice(refused(f"cannot use {want.target}: it is not for this host's architectures"))
