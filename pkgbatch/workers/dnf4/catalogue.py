"""Queries on dnf's sack."""

import sys
from functools import lru_cache
from typing import Any, Dict, Iterable, List, Optional, Sequence, Set

import hawkey

from .. import system
from ..records import Unsolvable
from ..rpm import backend
from ..rpm.package import Rpm
from ..versions import spell


class Catalogue(backend.Catalogue):
    def __init__(self, base: Any, local: Dict[str, Any]) -> None:
        self._base = base
        self._local = local
        self._priorities = {repo.id: repo.priority for repo in base.repos.iter_enabled()}
        # Applied once, so that each query starts from a finished set.
        self._all = base.sack.query().apply()
        self._expected: Set[str] = set()

    def expect(self, names: List[str]) -> None:
        if names:
            self._expected = set(names)
            self._likely = self._all.filter(name=names).apply()
            self._likely_heirs = self._all.filter(obsoletes=self._likely).apply()

    def wrap(self, packages: Iterable[Any]) -> List[Rpm]:
        return [
            Rpm(
                p.name,
                p.arch,
                spell(p.epoch, p.version, p.release),
                p.reponame == hawkey.SYSTEM_REPO_NAME,
                p.reponame,
                self._priorities.get(p.reponame, 99),
                p,
            )
            for p in packages
        ]

    def named(self, name: str) -> List[Rpm]:
        among = self._likely if name in self._expected else self._all
        return self.wrap(among.filter(name=name))

    def providing(self, capability: str) -> List[Rpm]:
        found = self._all.filter(provides=capability)
        return self.wrap(
            found or (self._all.filter(file=capability) if capability[0] == "/" else ())
        )

    def obsoleting(self, name: str, package: Optional[Rpm]) -> List[Rpm]:
        if not self._base.conf.obsoletes:
            return []
        if package is None:
            return self.wrap(self._all.filter(obsoletes=name))
        among = self._likely_heirs if name in self._expected else self._all
        return self.wrap(among.filter(obsoletes=[package.handle]))

    def names(self) -> List[str]:
        return [package.name for package in self._all]

    def local(self, path: str) -> Rpm:
        return self.wrap([self._local[path]])[0]

    def group(self, identifier: str) -> Optional[List[str]]:
        if _comps_read_stray_memory():
            raise Unsolvable("dnf cannot read groups with this Python; upgrade python3-libcomps")
        for group in self._base.read_comps(arch_filter=True).groups_iter():
            if group.id == identifier:
                kinds = [
                    kind for kind in self._base.conf.group_package_types if kind != "conditional"
                ]
                return [p.name for kind in kinds for p in getattr(group, f"{kind}_packages")]
        return None

    def related(
        self, relation: str, packages: Sequence[Rpm], among: Sequence[Rpm]
    ) -> List[List[Rpm]]:
        wrapped = {package.handle: package for package in among}
        pool = self._base.sack.query(hawkey.IGNORE_EXCLUDES).filterm(pkg=list(wrapped)).apply()
        dependencies = (getattr(package.handle, relation) for package in packages)
        return [[wrapped[p] for p in pool.filter(provides=d)] if d else [] for d in dependencies]


@lru_cache(maxsize=None)
def _comps_read_stray_memory() -> bool:
    """Python 3.13 asks an iterator for its iterator, and libcomps before 0.1.22 may then crash or
    find no groups. Distributions patch it, so it is tried, in a process that can afford to die."""
    trial = "import libcomps; groups = iter(libcomps.Comps().groups); assert iter(groups) is groups"
    affected = (3, 13, 1) <= sys.version_info < (3, 14)
    return affected and not system.succeeds([sys.executable, "-I", "-c", trial])
