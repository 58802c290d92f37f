"""This module answers the queries of `Catalogue` from the sack, which is dnf's set of packages."""

import sys
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Dict, Iterable, Iterator, List, Sequence, Set, Tuple

import dnf.subject
import hawkey

from pkgbatch.workers.replies import NoSolution
from pkgbatch.workers.rpm.catalogue import RELATIONS, Catalogue, Group, members_of
from pkgbatch.workers.rpm.nevra import Rpm, from_handle
from pkgbatch.workers.runtime import system


def wrap(packages: Iterable[Any]) -> List[Rpm]:
    return [from_handle(p, p.reponame, hawkey.SYSTEM_REPO_NAME) for p in packages]


class Dnf4Catalogue(Catalogue):
    def __init__(self, base: Any, local: Dict[str, Any]) -> None:
        self._base = base
        self._local = local
        # The filter is applied once, so that each query starts from a finished set.
        self._all = base.sack.query().filterm(arch__neq=["src", "nosrc"]).apply()
        self._preloaded: Set[str] = set()

    def preload(self, names: List[str]) -> None:
        if names:
            self._preloaded = set(names)
            self._preloaded_packages = self._all.filter(name=names).apply()
            self._their_obsoleters = self._all.filter(obsoletes=self._preloaded_packages).apply()

    def installed(self) -> List[Rpm]:
        return wrap(self._base.sack.query(hawkey.IGNORE_EXCLUDES).installed())

    def hide(self, packages: List[Rpm]) -> None:
        if packages:
            hidden = self._all.filter(pkg=[package.handle for package in packages]).apply()
            self._base.sack.add_excludes(hidden)
            self._all, self._preloaded = self._all.difference(hidden), set()

    @contextmanager
    def hiding(self, packages: Sequence[Rpm]) -> Iterator[None]:
        if not packages:  # Any change makes the sack work out anew what is excluded.
            yield
            return
        hidden = self._all.filter(pkg=[package.handle for package in packages]).apply()
        self._base.sack.add_excludes(hidden)
        try:
            yield
        finally:
            self._base.sack.remove_excludes(hidden)

    def every_build(self, names: List[str]) -> List[Rpm]:
        return wrap(self._base.sack.query(hawkey.IGNORE_EXCLUDES).filterm(name=names))

    def hidden_builds(self) -> List[Rpm]:
        names = [package.name for package in self._all.installed()]
        everything = self._base.sack.query(hawkey.IGNORE_EXCLUDES).available()
        return wrap(everything.filterm(name=names).difference(self._all))

    def matching(self, spec: str) -> List[Rpm]:
        solution = dnf.subject.Subject(spec).get_best_solution(self._base.sack, with_src=False)
        return wrap(solution["query"])

    def excludes(self, spec: str) -> bool:
        sack = self._base.sack
        everything = sack.query(hawkey.IGNORE_EXCLUDES)
        return bool(dnf.subject.Subject(spec).get_best_solution(sack, query=everything)["query"])

    def named(self, name: str) -> List[Rpm]:
        among = self._preloaded_packages if name in self._preloaded else self._all
        return wrap(among.filter(name=name))

    def providing(self, capability: str) -> List[Rpm]:
        return wrap(self._all.filter(provides=capability))

    def obsoleting(self, packages: List[Rpm]) -> List[Rpm]:
        if not self._base.conf.obsoletes:
            return []
        preloaded = all(package.name in self._preloaded for package in packages)
        among = self._their_obsoleters if preloaded else self._all
        return wrap(among.filter(obsoletes=[package.handle for package in packages]))

    def obsoleting_name(self, name: str) -> List[Rpm]:
        return wrap(self._all.filter(obsoletes=name))

    def names(self) -> List[str]:
        return [package.name for package in self._all]

    def offered_by(self, repo: str) -> List[Rpm]:
        return wrap(self._all.filter(reponame=repo))

    def upgradable(self) -> List[str]:
        installed = self._all.installed().apply()
        names = [package.name for package in self._all.upgrades()]
        obsoleters = (
            self._all.available().filter(obsoletes=installed) if self._base.conf.obsoletes else ()
        )
        obsoleted = {str(entry).split()[0] for p in obsoleters for entry in p.obsoletes}
        replaced = [p.name for p in wrap(installed) if p.name in obsoleted and self.obsoleters([p])]
        return names + replaced

    def has_advisories(self) -> bool:
        everything = self._base.sack.query(hawkey.IGNORE_EXCLUDES)
        # The installed packages are few, and nearly always settle it.
        queries = (everything.installed(), everything)
        return any(q.get_advisory_pkgs(hawkey.LT | hawkey.EQ | hawkey.GT) for q in queries)

    def security_fixes(self) -> List[Tuple[str, str]]:
        sack = self._base.sack
        security = hawkey.ADVISORY_SECURITY
        installed = sack.query(hawkey.IGNORE_EXCLUDES).installed()
        obsoleters = self._all.available().filter(obsoletes=installed)
        fixes = installed.get_advisory_pkgs(hawkey.GT) + obsoleters.get_advisory_pkgs(hawkey.EQ)
        return [(fix.name, fix.evr) for fix in fixes if fix.get_advisory(sack).type == security]

    def unneeded(self) -> List[Rpm]:
        return wrap(self._base.sack.query()._unneeded(self._base.history.swdb))

    def local(self, path: str) -> Rpm:
        return wrap([self._local[path]])[0]

    def groups(self, id_or_name: str) -> List[Group]:
        if _libcomps_is_broken():
            message = "dnf cannot read groups with this Python; upgrade python3-libcomps"
            raise NoSolution(message, "unsupported")
        comps, history, name = self._base.comps, self._base.history, id_or_name.lstrip("^")
        # A group that the repositories have dropped can still be removed, by its id.
        environments = {e.id: e.mandatory_groups for e in comps.environments_by_pattern(name)}
        environments = environments or ({name: []} if history.env.get(name) else {})
        found = [
            Group(f"^{own}", members_of(map(self._members, groups)), bool(history.env.get(own)))
            for own, groups in environments.items()
        ]
        if name == id_or_name:
            members = {group.id: self._members(group) for group in comps.groups_by_pattern(name)}
            members = members or ({name: {}} if history.group.get(name) else {})
            found += [Group(own, members[own], bool(history.group.get(own))) for own in members]
        return sorted(found)

    def _members(self, group: Any) -> Dict[str, str]:
        return {
            package.name: package.requires or ""
            for kind in self._base.conf.group_package_types
            for package in getattr(group, f"{kind}_packages")
        }

    def relations(self, package: Rpm) -> Dict[str, List[str]]:
        handle = package.handle
        found = {name: list(map(str, getattr(handle, name))) for name in RELATIONS}
        return {**found, "files": handle.files, "vendor": [self.vendor(package)]}

    def related(
        self, relation: str, packages: Sequence[Rpm], among: Sequence[Rpm]
    ) -> List[List[Rpm]]:
        wrapped = {package.handle: package for package in among}
        pool = self._base.sack.query(hawkey.IGNORE_EXCLUDES).filterm(pkg=list(wrapped)).apply()
        dependencies = (getattr(package.handle, relation) for package in packages)
        return [[wrapped[p] for p in pool.filter(provides=d)] if d else [] for d in dependencies]


@lru_cache(maxsize=None)
def _libcomps_is_broken() -> bool:
    """Tries libcomps in a child that can afford to die, since distributions patch this bug."""
    # Python 3.13 asks an iterator for its iterator, which breaks libcomps before 0.1.22.
    trial = "import libcomps; groups = iter(libcomps.Comps().groups); assert iter(groups) is groups"
    affected = (3, 13, 1) <= sys.version_info < (3, 14)
    return affected and not system.succeeds([sys.executable, "-I", "-c", trial])
