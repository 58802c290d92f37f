"""Queries on libdnf5's sack."""

import os
from typing import Any, Iterable, List, Optional, Sequence, Set

import libdnf5

from ..records import Unsolvable
from ..rpm import backend
from ..rpm.package import Rpm
from ..versions import spell

_Query = libdnf5.rpm.PackageQuery


def wrap(packages: Iterable[Any]) -> List[Rpm]:
    return [
        Rpm(
            p.get_name(),
            p.get_arch(),
            spell(p.get_epoch(), p.get_version(), p.get_release()),
            p.is_installed(),
            p.get_repo_id(),
            p.get_repo().get_priority(),
            p,
        )
        for p in packages
    ]


def package_set(base: Any, packages: Iterable[Rpm]) -> Any:
    members = libdnf5.rpm.PackageSet(base)
    for package in packages:
        members.add(package.handle)
    return members


def _filtered(packages: Any, attribute: str, value: Any) -> Any:
    query = _Query(packages)
    getattr(query, f"filter_{attribute}")(value)
    return query


class Catalogue(backend.Catalogue):
    def __init__(self, base: Any) -> None:
        self._base = base
        self._all = _Query(base)
        self._expected: Set[str] = set()

    def expect(self, names: List[str]) -> None:
        if names:
            self._expected = set(names)
            self._likely = _filtered(self._all, "name", names)
            self._likely_heirs = _filtered(self._all, "obsoletes", self._likely)

    def _where(self, attribute: str, value: Any) -> List[Rpm]:
        return wrap(_filtered(self._all, attribute, value))

    def named(self, name: str) -> List[Rpm]:
        return wrap(
            _filtered(self._likely if name in self._expected else self._all, "name", [name])
        )

    def providing(self, capability: str) -> List[Rpm]:
        found = self._where("provides", [capability])
        return found or (self._where("file", [capability]) if capability[0] == "/" else [])

    def obsoleting(self, name: str, package: Optional[Rpm]) -> List[Rpm]:
        if not self._base.get_config().get_obsoletes_option().get_value():
            return []
        if package is None:
            return self._where("obsoletes", [name])
        among = self._likely_heirs if name in self._expected else self._all
        return wrap(_filtered(among, "obsoletes", package_set(self._base, [package])))

    def names(self) -> List[str]:
        return [package.get_name() for package in self._all]

    def local(self, path: str) -> Rpm:
        given = self._where("repo_id", ["@commandline"])
        found = [p for p in given if os.path.samefile(p.handle.get_package_path(), path)]
        if not found:
            raise Unsolvable(f"{path} is excluded by dnf's configuration")
        return found[0]

    def group(self, identifier: str) -> Optional[List[str]]:
        groups = libdnf5.comps.GroupQuery(self._base)
        groups.filter_groupid(identifier)
        kinds = self._base.get_config().get_group_package_types_option().get_value()
        types = [
            getattr(libdnf5.comps, f"PackageType_{k.upper()}") for k in kinds if k != "conditional"
        ]
        if groups.empty():
            return None
        return [p.get_name() for g in groups for p in g.get_packages() if p.get_type() in types]

    def related(
        self, relation: str, packages: Sequence[Rpm], among: Sequence[Rpm]
    ) -> List[List[Rpm]]:
        wrapped = {package.handle.get_id().id: package for package in among}
        members = package_set(self._base, among)
        found = []
        for package in packages:
            query = _filtered(members, "provides", getattr(package.handle, f"get_{relation}")())
            found.append([wrapped[match.get_id().id] for match in query])
        return found
