"""This module finds the packages and versions that one want stands for, by apt's policy."""

import os
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

import apt_pkg

from pkgbatch.protocol.names import is_pattern
from pkgbatch.protocol.records import Standing, Want
from pkgbatch.workers import replies
from pkgbatch.workers.apt.database import architectures
from pkgbatch.workers.apt.database.dpkg import DpkgDatabase, key_of, without_zero_epoch
from pkgbatch.workers.apt.database.inspection import VERSIONS, inspect, name_and_arch
from pkgbatch.workers.apt.metadata import state_source
from pkgbatch.workers.replies import refused, standing, unknown


class Choice(NamedTuple):
    """Says whether a want is met, and what the solver is to do if it is not."""

    standing: Standing
    versions: Dict[str, List[Any]] = {}
    """This maps each package that must move to its acceptable versions, the best first."""
    providers: Sequence[Any] = ()
    """If a virtual name has several providers, these are the versions that would do."""
    added: Sequence[Any] = ()
    """These are the new packages that `apt-get upgrade` would bring with an upgrade."""


def key(package: Any) -> str:
    return key_of(package.name, package.architecture)


def version_of(version: Any) -> str:
    return without_zero_epoch(version.ver_str)


def is_same(version: Any, other: Optional[Any]) -> bool:
    """Compares identities, since `==` compares numbers, and two sources may have one number."""
    return other is not None and bool(version.id == other.id)


def to_lift_pin(package: Any) -> str:
    """Returns the advice for a package that a negative pin forbids."""
    return f"lift that pin in apt's preferences; `apt-cache policy {key(package)}` shows it"


class Selection:
    """Reads a want as `apt-get install` reads an argument. apt's candidate is its usual choice."""

    def __init__(self, cache: Any, depcache: Any, database: DpkgDatabase) -> None:
        self._cache = cache
        self._candidate = depcache.get_candidate_ver
        self._priority = depcache.policy.get_priority
        self._database = database

    def package(self, package_key: str) -> Optional[Any]:
        return self._cache[package_key] if package_key in self._cache else None  # noqa: SIM401

    def is_forbidden(self, package: Any) -> bool:
        """Says whether negative pins rule out every version that could be downloaded."""
        is_offered = any(version.downloadable for version in package.version_list)
        return is_offered and self._candidate(package) is None

    def to_unpack_again(self, package: Any) -> Optional[Any]:
        """Returns a version that can be downloaded to mend a half-unpacked package."""
        versions = (package.current_ver, self._candidate(package))
        return next((v for v in versions if v is not None and v.downloadable), None)

    def choose(self, want: Want) -> Choice:
        """Decides from dpkg's database if it can, and otherwise from the package lists."""
        known = inspect(want, self._database)
        if known.verdict == "refused" or want.removes:
            return Choice(known)
        if known.verdict == "met":
            current = self._cache[known.packages[0]].current_ver
            return Choice(known._replace(note=self._origin_note(want, current)))
        if want.kind == "file":
            return self._choose_file(want, known)
        target = state_source.named(want.from_repo) or apt_pkg.config.get("APT::Default-Release")
        if want.from_repo and not target:
            advice = "add that repository, or correct from_repo"
            return Choice(unknown(f"no repository has the release {want.from_repo}", advice))
        name, arch = name_and_arch(want)
        # A flat repository offers every architecture, and dpkg would refuse it only in the commit.
        lacking = arch and key_of(name, arch) != name and architectures.why_lacking(arch)
        if lacking:
            return Choice(lacking)
        if is_pattern(name):
            return self._choose_pattern(want, name, arch)
        return self._choose_name(want, name, arch)

    def _choose_pattern(self, want: Want, pattern: str, arch: Optional[str]) -> Choice:
        names = {p.name for p in self._cache.packages if fnmatchcase(p.name, pattern)}
        # Like apt-get, we pass over the names that lead to no single package.
        parts = [
            self._choose_name(want, name, arch or self._pattern_architecture(name))
            for name in sorted(names)
        ]
        parts = [p for p in parts if p.standing.verdict in ("met", "unmet") and not p.providers]
        if not parts:
            return Choice(replies.no_match(want.target))
        versions = {name: offered for part in parts for name, offered in part.versions.items()}
        return Choice(replies.combined([part.standing for part in parts]), versions)

    def _pattern_architecture(self, name: str) -> Optional[str]:
        """Lets a pattern reach a foreign package only if nothing native even mentions its name."""
        return "native" if f"{name}:native" in self._cache else None

    def _choose_name(self, want: Want, name: str, arch: Optional[str]) -> Choice:
        """Takes the real package of this name, or else a provider, or says why there is none."""
        relatives = self._relatives(name, arch)
        real = next((p for p in relatives if not arch or key(p) == key_of(name, arch)), None)
        if real is not None and self._candidate(real) is not None:
            return self._choose_version(want, real, self._offered(real))
        package = real or self._virtual(name, arch)
        if package is not None and package.has_provides:
            return self._choose_provider(want, package)
        if real is not None:
            return Choice(self._no_version(want, real, []))
        if relatives:
            elsewhere = (f"{version_of(p.version_list[0])} for {p.architecture}" for p in relatives)
            return Choice(replies.no_such_version(want._replace(from_repo=None), elsewhere))
        return Choice(self._no_name(want, package))

    def _virtual(self, name: str, arch: Optional[str]) -> Optional[Any]:
        """Finds a virtual package, in another architecture if the native one has no provider."""
        others = [] if arch else [f"{name}:{other}" for other in apt_pkg.get_architectures()]
        packages = [self.package(spelling) for spelling in (key_of(name, arch), *others)]
        return next((p for p in packages if p is not None and p.has_provides), packages[0])

    def _relatives(self, name: str, asked: Optional[str]) -> List[Any]:
        """Returns the real packages of this name in each architecture, the native one first."""
        configured = apt_pkg.get_architectures()
        packages = [self.package(f"{name}:{arch}") for arch in configured]
        if asked and asked not in configured and key_of(name, asked) != name:
            packages.append(self.package(f"{name}:{asked}"))
        with suppress(KeyError):  # apt 3 also knows architectures that are not configured.
            other = apt_pkg.Group(self._cache, name).find_preferred_package()
            if other is not None and other.architecture not in (*configured, asked):
                packages.append(other)
        return [
            package
            for package in filter(None, packages)
            if package.current_ver is not None or any(v.downloadable for v in package.version_list)
        ]

    def _choose_provider(self, want: Want, virtual: Any) -> Choice:
        """Prefers an installed provider. If several others would do, the solver settles it."""
        providing: Dict[str, List[Any]] = {}
        for _, provided, version in virtual.provides_list:
            if VERSIONS.admits(want.constraint, provided) if provided else not want.constraint:
                providing.setdefault(key(version.parent_pkg), []).append(version)

        def is_foreign(package: Any) -> bool:
            """A multi-arch provider appears once for each architecture."""
            return bool(package.architecture != virtual.architecture)

        def those_that_provide(current: Any) -> List[Any]:
            packages = map(self._cache.__getitem__, sorted(providing))
            found = [p for p in packages if _among(current(p), providing[key(p)])]
            return sorted(found, key=is_foreign)

        packages = those_that_provide(lambda package: package.current_ver)[:1]
        offered = [
            version
            for _, _, version in virtual.provides_list
            if _among(version, providing.get(key(version.parent_pkg), []))
            and _among(version, self._offered(version.parent_pkg))
        ]
        if not packages and offered and [operator for operator, _ in want.constraint] == ["="]:
            # Like apt-get, we take the first, but not another architecture's copy of it.
            first = min(offered, key=lambda version: is_foreign(version.parent_pkg))
            packages, offered = [first.parent_pkg], [first]
        packages = packages or those_that_provide(self._candidate)
        if len({package.name for package in packages}) > 1:
            fitting = [version for package in packages for version in providing[key(package)]]
            return Choice(standing(False, []), providers=fitting)
        if not packages:
            others = (
                f"{key(version.parent_pkg)} {version_of(version)}, as {provided or 'no version'}"
                for _, provided, version in virtual.provides_list
            )
            return Choice(replies.no_such_version(want._replace(from_repo=None), others))
        provider, fit = packages[0], providing[key(packages[0])]
        offered = [version for version in self._offered(provider) if _among(version, offered)]
        choice = self._choose_version(want._replace(constraint=()), provider, offered)
        lacking = set(map(version_of, provider.version_list)).difference(map(version_of, fit))
        unfit = [(key(provider), version) for version in sorted(lacking)]
        return choice._replace(standing=choice.standing._replace(unfit=unfit))

    def _offered(self, package: Any) -> List[Any]:
        """Returns the candidate, and then the other allowed versions by priority."""
        candidate = self._candidate(package)
        allowed = [
            version
            for version in package.version_list
            if _among(version, [package.current_ver, candidate])
            or (version.downloadable and self._priority(version) >= 0)
        ]
        return sorted(allowed, key=lambda v: (not _among(v, [candidate]), -self._priority(v)))

    def _choose_version(self, want: Want, package: Any, offered: List[Any]) -> Choice:
        """Chooses among the offered versions, and keeps the installed one if that will do."""
        source = state_source.named(want.from_repo)
        if source:
            offered = [v for v in offered if source.offers(v) or _among(v, [package.current_ver])]
        versions = [v for v in offered if VERSIONS.admits(want.constraint, version_of(v))]
        if not versions:
            return Choice(self._no_version(want, package, offered))
        name = key(package)
        current = package.current_ver
        best = versions[0]
        if _among(current, versions):
            # Only the candidate may be a step down: that is what a pin of 1000 is for.
            moves = version_of(best) != version_of(current) and (
                best > current or _among(best, [self._candidate(package)])
            )
            if want.ensure != "latest" or not moves:
                versions = [current]
        elif [operator for operator, _ in want.constraint] == ["="] and not source:
            # Of one version from two sources, `name=version` takes the first, whatever the pins.
            versions.insert(0, next(v for v in package.version_list if v.ver_str == best.ver_str))
        if self._database.status.get(name) == "half-installed":
            versions = [v for v in versions + offered if v.downloadable][:1] or versions
        met = _among(current, versions[:1]) and self._database[name].condition == "installed"
        if source and not met and source.is_shadowed(versions[0], self._cache):
            message = f"apt takes another source's {name} {version_of(versions[0])} for the same"
            return Choice(refused("conflict", f"{message} as that of {want.from_repo}"))
        exact = version_of(versions[0]) if want.ensure == "latest" else ""
        return Choice(
            standing(met, [name], exact, self._origin_note(want, versions[0])),
            {} if met else {name: versions[:1] if exact else versions},
        )

    def _origin_note(self, want: Want, version: Any) -> str:
        if want.kind == "file" or not state_source.is_from_elsewhere(version, want.from_repo):
            return ""
        return f"{key(version.parent_pkg)} {version_of(version)} is not from {want.from_repo}"

    def _no_version(self, want: Want, package: Any, offered: List[Any]) -> Standing:
        fitting = (
            v for v in package.version_list if VERSIONS.admits(want.constraint, version_of(v))
        )
        forbidden = next((v for v in fitting if v.downloadable and self._priority(v) < 0), None)
        if forbidden is not None:
            message = f"a negative pin forbids {key(package)} {version_of(forbidden)}"
            return refused("excluded", message, to_lift_pin(package))
        # A target release is only preferred, so it is not why the version is lacking.
        place = want.from_repo if state_source.named(want.from_repo) else None
        return replies.no_such_version(want._replace(from_repo=place), map(version_of, offered))

    def _no_name(self, want: Want, mentioned: Optional[Any]) -> Standing:
        dependants = mentioned.rev_depends_list if mentioned is not None else ()
        replacing = (d for d in dependants if d.dep_type_untranslated == "Replaces")
        replacements = [dependency.parent_pkg.name for dependency in replacing]
        return replies.no_such_name(
            want.target,
            lambda name: name in self._cache and self._cache[name].has_versions,
            replacements,
        )

    def _choose_file(self, want: Want, known: Standing) -> Choice:
        """Finds the version object that apt made for a local .deb."""
        package = self.package(known.packages[0])
        path = os.path.realpath(want.target)
        versions = package.version_list if package is not None else []
        for version in versions:
            if any(os.path.realpath(file.filename) == path for file, _ in version.file_list):
                if self._is_shadowed(version, path):
                    message = "apt would install a repository's different copy in place of "
                    return Choice(refused("conflict", message + want.target))
                return Choice(known, {known.packages[0]: [version]})
        message = f"cannot use {want.target}: it is not for this host's architectures"
        return Choice(refused("unsupported", message))

    def _is_shadowed(self, version: Any, path: str) -> bool:
        """Says whether apt would take a repository's different archive in place of this file."""
        # apt takes the first of several archives that have one size and the same relations.
        first = next(place for place in version.file_list if not place[0].not_source)
        if os.path.realpath(first[0].filename) == path:
            return False
        records = apt_pkg.PackageRecords(self._cache)
        records.lookup(first)
        return not records.hashes.verify_file(path)


def _among(version: Optional[Any], versions: List[Any]) -> bool:
    return version is not None and any(is_same(version, other) for other in versions)
