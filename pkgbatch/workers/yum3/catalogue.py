"""Queries on yum's sacks."""

from __future__ import absolute_import

import yum.packages

from ..rpm import backend
from ..rpm.package import Rpm
from ..versions import spell

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterable, List, Optional, Sequence


def wrap(packages):
    # type: (Iterable[Any]) -> List[Rpm]
    return [
        Rpm(
            p.name,
            p.arch,
            spell(p.epoch, p.version, p.release),
            p.repoid == "installed",
            p.repoid,
            0,
            p,
        )
        for p in packages
    ]


class Catalogue(backend.Catalogue):
    def __init__(self, base, links):
        # type: (Any, Dict[str, str]) -> None
        self._links = links
        self._base = base
        self._sacks = (base.rpmdb, base.pkgSack)

    def named(self, name):
        # type: (str) -> List[Rpm]
        found = (p for sack in self._sacks for p in sack.searchNevra(name=name))
        return wrap(package for package in found if package.name == name)

    def providing(self, capability):
        # type: (str) -> List[Rpm]
        return wrap(p for sack in self._sacks for p in sack.getProvides(capability))

    def obsoleting(self, name, package):
        # type: (str, Optional[Rpm]) -> List[Rpm]
        if not self._base.conf.obsoletes:
            return []
        found = [p for sack in self._sacks for p in sack.searchObsoletes(name)]
        heirs = [p for p in found if name in p.obsoletes_names]
        return wrap(package.handle.obsoletedBy(heirs) if package else heirs)

    def names(self):
        # type: () -> List[str]
        return [fields[0] for fields in self._base.pkgSack.simplePkgList()]

    def local(self, path):
        # type: (str) -> Rpm
        package = yum.packages.YumLocalPackage(self._base.rpmdb.readOnlyTS(), self._links[path])
        return wrap([package])[0]

    def group(self, identifier):
        # type: (str) -> Optional[List[str]]
        for group in self._base.comps.groups if self._base.repos.listGroupsEnabled() else ():
            if group.groupid == identifier:
                kinds = self._base.conf.group_package_types
                return [str(name) for kind in kinds for name in getattr(group, kind + "_packages")]
        return None

    def related(self, relation, packages, among):
        # type: (str, Sequence[Rpm], Sequence[Rpm]) -> List[List[Rpm]]
        if relation in ("recommends", "supplements"):  # yum does not follow them
            return [[] for _ in packages]
        return [
            [
                other
                for other in among
                if any(other.handle.provides_for(d) for d in getattr(package.handle, relation))
            ]
            for package in packages
        ]
