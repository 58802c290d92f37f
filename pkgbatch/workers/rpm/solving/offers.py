"""This module says what the repositories have for packages, as `dnf check-update` does."""

import fnmatch

from pkgbatch.protocol.names import is_pattern
from pkgbatch.protocol.records import Offer
from pkgbatch.workers.rpm.nevra import is_native, is_usable, key, split_arch
from pkgbatch.workers.rpm.solving.security import SecurityFixes

MYPY = False
if MYPY:
    from typing import Dict, List, Optional, Sequence, Set, Tuple

    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.catalogue import Catalogue
    from pkgbatch.workers.rpm.database.rpmdb import RpmDatabase
    from pkgbatch.workers.rpm.nevra import Rpm


class OfferFinder(object):
    def __init__(self, backend, catalogue, database):
        # type: (Backend, Catalogue, RpmDatabase) -> None
        self._backend = backend
        self._catalogue = catalogue
        self._database = database
        self._security = SecurityFixes(backend, catalogue)
        self._ranks = {}  # type: Dict[str, Tuple[int, int]]

    def look_up(self, names, upgradable):
        # type: (Optional[Sequence[str]], bool) -> List[Offer]
        """Among the upgrades may be the packages that would replace an installed one."""
        by_key = self._database.by_key
        keys = set(by_key) if names is None else {k for name in names for k in self._keys(name)}
        if upgradable:
            due = set(self._catalogue.upgradable())
            keys = {name for name in keys if name in by_key and by_key[name][0].name in due}
        self._catalogue.preload([split_arch(name, None)[0] for name in keys])
        offers = {name: self._offer(name) for name in keys}
        for obsoleter, replaced in self._obsoleters(keys if upgradable else set()).items():
            offers[key(obsoleter)] = self._replacement(obsoleter, replaced)
        return [offers[name] for name in sorted(offers)]

    def _keys(self, spelling):
        # type: (str) -> Set[str]
        """Without an architecture, a name stands for the native package and any installed one."""
        name, arch = split_arch(spelling, None)
        suffix = "." + arch if arch and not is_native(arch) else ""
        if is_pattern(name):
            names = sorted(set(fnmatch.filter(self._catalogue.names(), name)))
            self._catalogue.preload(names)
            keys = {own + suffix for own in names if self._catalogue.with_key(own + suffix)}
        else:
            keys = {name + suffix}
        installed = [] if arch else fnmatch.filter(self._database.by_name, name)
        return keys.union(key(p) for own in installed for p in self._database.by_name[own])

    def _offer(self, name):
        # type: (str) -> Offer
        builds = self._preferred(self._catalogue.named(split_arch(name, None)[0]))
        newest = self._newest([build for build in builds if key(build) == name])
        installed = self._database.by_key.get(name)
        if newest is None and installed:
            return Offer(name, installed[-1].version)
        if newest is None:
            providers = {package.name for package in self._catalogue.providing(name)}
            return Offer(name, providers=sorted(providers - {name}))
        offer = Offer(name, newest.version, newest.repo, usual=newest.version)
        if not installed:
            return offer
        order = self._backend.versions.compare(newest.version, installed[-1].version)
        if order < 0:
            return offer._replace(candidate=installed[-1].version, repository="")
        may_have_fix = order > 0 and self._security.has_newer_fix(installed[-1])
        fix = self._security.fix_for(installed[-1]) if may_have_fix else None
        return offer._replace(is_upgrade=order > 0, security=bool(fix and fix.security))

    def _obsoleters(self, keys):
        # type: (Set[str]) -> Dict[Rpm, List[str]]
        """Maps the newest build of each package that would replace some of these to their keys."""
        installed = [p for p in self._catalogue.installed() if key(p) in keys] if keys else []
        obsoleters = list(filter(self._is_preferred, self._catalogue.obsoleters(installed)))
        builds = {}  # type: Dict[str, List[Rpm]]
        replaced = {}  # type: Dict[str, Set[str]]
        matches = self._catalogue.related("obsoletes", obsoleters, installed) if obsoleters else []
        for build, obsoleted in zip(obsoleters, matches):
            others = {key(package) for package in obsoleted if package.name != build.name}
            if others:
                builds.setdefault(key(build), []).append(build)
                replaced.setdefault(key(build), set()).update(others)
        newest = filter(None, map(self._newest, builds.values()))
        return {build: sorted(replaced[key(build)]) for build in newest}

    def _replacement(self, build, replaced):
        # type: (Rpm, List[str]) -> Offer
        offer = self._offer(key(build))
        if self._backend.lists_newcomers and not offer.is_upgrade:
            is_fix = build.version in self._security.fixed_in(build.name)
            offer = Offer(key(build), build.version, build.repo, True, is_fix, offer.usual)
        return offer._replace(replaces=replaced)

    def _is_preferred(self, build):
        # type: (Rpm) -> bool
        rivals = self._preferred(self._catalogue.named(build.name))
        return any(self._rank(rival)[0] == self._rank(build)[0] for rival in rivals)

    def _preferred(self, builds):
        # type: (List[Rpm]) -> List[Rpm]
        """A repository with a better priority hides the others' builds of a name."""
        offered = [build for build in builds if not build.installed and is_usable(build.arch)]
        offered.sort(key=self._rank)
        return [build for build in offered if self._rank(build)[0] == self._rank(offered[0])[0]]

    def _rank(self, build):
        # type: (Rpm) -> Tuple[int, int]
        if build.repo not in self._ranks:
            self._ranks[build.repo] = self._backend.rank(build)
        return self._ranks[build.repo]

    def _newest(self, builds):
        # type: (List[Rpm]) -> Optional[Rpm]
        order = self._backend.versions.sort_key
        return max(builds, key=lambda build: order(build.version)) if builds else None
