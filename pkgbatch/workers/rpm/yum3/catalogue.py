"""This module answers the queries of `Catalogue` from the sacks, which are yum's package sets."""

import os

import yum.Errors
import yum.igroups
import yum.misc
import yum.packages

from pkgbatch.workers.rpm.catalogue import Catalogue, Group, members_of
from pkgbatch.workers.rpm.nevra import Rpm, format_version, from_handle

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterable, List, Optional, Sequence, Tuple


def wrap(packages):
    # type: (Iterable[Any]) -> List[Rpm]
    return [from_handle(p, p.repoid, "installed") for p in packages]


def recorded_groups(base):
    # type: (Any) -> List[str]
    """Reads the record from the disk, since solving already changes the one in memory."""
    if base.conf.group_command != "objects":
        return []
    record = yum.igroups.InstalledGroups(os.path.dirname(base.igroups.filename))
    return list(record.groups) + ["^" + name for name in record.environments]


class Yum3Catalogue(Catalogue):
    def __init__(self, base, links):
        # type: (Any, Dict[str, str]) -> None
        self._links = links
        self._base = base
        self._sacks = (base.rpmdb, base.pkgSack)

    def installed(self):
        # type: () -> List[Rpm]
        return wrap(self._base.rpmdb)

    def hide(self, packages):
        # type: (List[Rpm]) -> None
        for package in packages:
            package.handle.repo.sack.delPackage(package.handle)

    def matching(self, spec):
        # type: (str) -> List[Rpm]
        found = [p for sack in self._sacks for p in sack.returnPackages(patterns=[spec])]
        try:
            base = self._base
            return wrap(
                found or base.returnInstalledPackagesByDep(spec) + base.returnPackagesByDep(spec)
            )
        except yum.Errors.YumBaseError:  # The argument does not even have the form of a dependency.
            return []

    def excludes(self, spec):
        # type: (str) -> bool
        """Counts the name in the repositories' databases, since yum's sacks lack the excluded."""
        name = spec.split()[0]
        sack = self._base.pkgSack
        query = "SELECT pkgKey FROM packages WHERE name = ? AND arch IN (%s)" % ",".join(
            "'%s'" % arch for arch in self._base.arch.archlist
        )
        databases = (db for part in sack.sacks.values() for db in part.primarydb.values())
        listed = sum(len(db.cursor().execute(query, (name,)).fetchall()) for db in databases)
        return listed > len(sack.searchNevra(name=name))

    def named(self, name):
        # type: (str) -> List[Rpm]
        found = [p for sack in self._sacks for p in sack.searchNevra(name=name)]
        # A sack would remember a miss as a name, and never read it as NAME-VERSION again.
        if not found:
            for sack in self._base.pkgSack.sacks.values():
                sack._pkgnames_loaded.discard(name)
        return wrap(package for package in found if package.name == name)

    def providing(self, capability):
        # type: (str) -> List[Rpm]
        return wrap(p for sack in self._sacks for p in sack.getProvides(capability))

    def obsoleting(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        if not self._base.conf.obsoletes:
            return []
        obsoleters = []  # type: List[Any]
        for package in packages:
            by_name = [p.handle for p in self.obsoleting_name(package.name)]
            obsoleters += package.handle.obsoletedBy(by_name)
        return wrap(obsoleters)

    def obsoleting_name(self, name):
        # type: (str) -> List[Rpm]
        found = [p for sack in self._sacks for p in sack.searchObsoletes(name)]
        return wrap(package for package in found if name in package.obsoletes_names)

    def names(self):
        # type: () -> List[str]
        return [fields[0] for fields in self._base.pkgSack.simplePkgList()]

    def offered_by(self, repo):
        # type: (str) -> List[Rpm]
        return wrap(self._base.pkgSack.returnPackages(repoid=repo))

    def upgradable(self):
        # type: () -> List[str]
        updates = self._base.up
        pairs = updates.getUpdatesTuples() + updates.getObsoletesTuples()
        return [old[0] for _new, old in pairs]

    def has_advisories(self):
        # type: () -> bool
        return bool(self._base.upinfo.get_notices())

    def security_fixes(self):
        # type: () -> List[Tuple[str, str]]
        return [
            (fix["name"], format_version(fix["epoch"], fix["version"], fix["release"]))
            for notice in self._base.upinfo.get_notices()
            if notice["type"] == "security"
            for collection in notice["pkglist"]
            for fix in collection["packages"]
        ]

    def unneeded(self):
        # type: () -> List[Rpm]
        """Starts from all dependencies, and drops those that a package outside them requires."""
        base = self._base
        dependencies = [p for p in base.rpmdb if p.yumdb_info.get("reason") == "dep"]
        users = {
            p: p.requiring_packages() for p in dependencies if not base.allowedMultipleInstalls(p)
        }
        while True:
            needed = [p for p in users if any(user not in users for user in users[p])]
            if not needed:
                return wrap(users)
            for package in needed:
                del users[package]

    def local(self, path):
        # type: (str) -> Rpm
        package = yum.packages.YumLocalPackage(self._base.rpmdb.readOnlyTS(), self._links[path])
        return wrap([package])[0]

    def groups(self, id_or_name):
        # type: (str) -> List[Group]
        base, name = self._base, id_or_name.lstrip("^").lower()
        if not base.repos.listGroupsEnabled():
            return []
        groups = {group.groupid: group for group in base.comps.groups}
        found = []
        for environment in base.comps.environments:
            if name in (environment.environmentid.lower(), environment.name.lower()):
                own = [groups[group] for group in environment.groups if group in groups]
                found.append(self._group("^" + environment.environmentid, own))
        for group in () if id_or_name.startswith("^") else groups.values():
            if name in (group.groupid.lower(), group.name.lower()):
                found.append(self._group(group.groupid, [group]))
        return found

    def _group(self, identifier, groups):
        # type: (str, List[Any]) -> Group
        base = self._base
        if base.conf.group_command == "objects":
            installed = identifier in recorded_groups(base)
        else:  # yum then keeps no record of a group, only of its packages.
            installed = any(base.rpmdb.contains(name=n) for group in groups for n in group.packages)
        return Group(str(identifier), members_of(map(self._members, groups)), installed)

    def _members(self, group):
        # type: (Any) -> Dict[str, str]
        kinds = self._base.conf.group_package_types
        members = {str(name): "" for kind in kinds for name in getattr(group, kind + "_packages")}
        return dict(members, **group.conditional_packages)

    def relations(self, package):
        # type: (Rpm) -> Dict[str, List[str]]
        handle = package.handle
        found = {
            name: list(map(yum.misc.prco_tuple_to_string, getattr(handle, name)))
            for name in ("provides", "requires", "conflicts", "obsoletes")
        }
        return dict(found, recommends=[], supplements=[], files=[], vendor=[self.vendor(package)])

    def related(self, relation, packages, among):
        # type: (str, Sequence[Rpm], Sequence[Rpm]) -> List[List[Rpm]]
        if relation in ("recommends", "supplements"):  # yum does not follow them.
            return [[] for _ in packages]
        return [
            [
                other
                for other in among
                if any(other.handle.provides_for(d) for d in getattr(package.handle, relation))
            ]
            for package in packages
        ]
