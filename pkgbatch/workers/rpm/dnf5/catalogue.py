"""This module answers the queries of `Catalogue` from the sack, which is dnf5's set of packages."""

import os
from contextlib import contextmanager
from typing import Any, Dict, Iterable, Iterator, List, Sequence, Tuple

import libdnf5

from pkgbatch.workers.replies import NoSolution
from pkgbatch.workers.rpm.catalogue import RELATIONS, Catalogue, Group, members_of
from pkgbatch.workers.rpm.nevra import Rpm, format_version

_Query = libdnf5.rpm.PackageQuery


def wrap(packages: Iterable[Any]) -> List[Rpm]:
    return [
        Rpm(
            p.get_name(),
            p.get_arch(),
            format_version(p.get_epoch(), p.get_version(), p.get_release()),
            p.is_installed(),
            p.get_repo_id(),
            p,
        )
        for p in packages
    ]


def package_set(base: Any, packages: Iterable[Rpm]) -> Any:
    members = libdnf5.rpm.PackageSet(base)
    for package in packages:
        members.add(package.handle)
    return members


def security_advisories(base: Any) -> Any:
    advisories = libdnf5.advisory.AdvisoryQuery(base)
    advisories.filter_type("security")
    return advisories


def _filtered(packages: Any, attribute: str, value: Any) -> Any:
    query = _Query(packages)
    getattr(query, f"filter_{attribute}")(value)
    return query


def _by_id(query: Any, getter: str) -> Dict[str, List[Any]]:
    """Maps each id to its copies, since an installed group is listed beside the available one."""
    found: Dict[str, List[Any]] = {}
    for item in query:
        found.setdefault(getattr(item, getter)(), []).append(item)
    return found


def _called(name: str, by_id: Dict[str, List[Any]]) -> Dict[str, List[Any]]:
    if name in by_id:
        return {name: by_id[name]}
    return {
        own: copies
        for own, copies in by_id.items()
        if name.lower() in (own.lower(), *(copy.get_name().lower() for copy in copies))
    }


def _is_installed(copies: List[Any]) -> bool:
    return any(copy.get_installed() for copy in copies)


class Dnf5Catalogue(Catalogue):
    def __init__(self, base: Any) -> None:
        self._base = base
        self._all = _Query(base)
        self._all.filter_arch(["src", "nosrc"], libdnf5.common.QueryCmp_NEQ)
        self._preloaded: Dict[str, List[Rpm]] = {}

    def preload(self, names: List[str]) -> None:
        if names:
            preloaded = _filtered(self._all, "name", names)
            self._preloaded = {name: [] for name in names}
            for package in wrap(preloaded):
                self._preloaded[package.name].append(package)
            self._their_obsoleters = _filtered(self._all, "obsoletes", preloaded)

    def _where(self, attribute: str, value: Any) -> List[Rpm]:
        return wrap(_filtered(self._all, attribute, value))

    def installed(self) -> List[Rpm]:
        query = _Query(self._all)
        query.filter_installed()
        return wrap(query)

    def hide(self, packages: List[Rpm]) -> None:
        hidden = package_set(self._base, packages)
        self._base.get_rpm_package_sack().add_user_excludes(hidden)
        self._all.difference(hidden)
        self._preloaded = {}

    @contextmanager
    def hiding(self, packages: Sequence[Rpm]) -> Iterator[None]:
        if not packages:  # Any change makes the sack work out anew what is excluded.
            yield
            return
        sack = self._base.get_rpm_package_sack()
        hidden = package_set(self._base, packages)
        sack.add_user_excludes(hidden)
        try:
            yield
        finally:
            sack.remove_user_excludes(hidden)

    def hidden_builds(self) -> List[Rpm]:
        hidden = wrap(self._base.get_rpm_package_sack().get_versionlock_excludes())
        return [p for p in hidden if not p.installed and self.named(p.name)]

    def matching(self, spec: str) -> List[Rpm]:
        query = _Query(self._base)
        query.resolve_pkg_spec(spec, libdnf5.base.ResolveSpecSettings(), False)
        return wrap(query)

    def excludes(self, spec: str) -> bool:
        """The bindings cannot query past the exclusions, but a goal says why it finds nothing."""
        goal = libdnf5.base.Goal(self._base)
        settings = libdnf5.base.GoalJobSettings()
        settings.set_with_binaries(" " not in spec)  # Any /usr/bin/bash would meet `bash > 5`.
        goal.add_rpm_install(spec, settings)
        hidden = libdnf5.base.GoalProblem_EXCLUDED | libdnf5.base.GoalProblem_EXCLUDED_VERSIONLOCK
        return bool(goal.resolve().get_problems() & hidden)

    def named(self, name: str) -> List[Rpm]:
        return (
            list(self._preloaded[name]) if name in self._preloaded else self._where("name", [name])
        )

    def providing(self, capability: str) -> List[Rpm]:
        return self._where("provides", [capability])

    def obsoleting(self, packages: List[Rpm]) -> List[Rpm]:
        if not self._base.get_config().get_obsoletes_option().get_value():
            return []
        preloaded = all(package.name in self._preloaded for package in packages)
        among = self._their_obsoleters if preloaded else self._all
        if among.empty():  # A filter takes a millisecond even then.
            return []
        return wrap(_filtered(among, "obsoletes", package_set(self._base, packages)))

    def obsoleting_name(self, name: str) -> List[Rpm]:
        return self._where("obsoletes", [name])

    def names(self) -> List[str]:
        return [package.get_name() for package in self._all]

    def offered_by(self, repo: str) -> List[Rpm]:
        return self._where("repo_id", [repo])

    def upgradable(self) -> List[str]:
        installed, upgrades, obsoleters = _Query(self._all), _Query(self._all), _Query(self._all)
        installed.filter_installed()
        upgrades.filter_upgrades()
        obsoleters.filter_available()
        obsoleters.filter_obsoletes(installed)
        obsoleted = {entry.get_name() for p in obsoleters for entry in p.get_obsoletes()}
        replaced = [p.name for p in wrap(installed) if p.name in obsoleted and self.obsoleters([p])]
        return [package.get_name() for package in upgrades] + replaced

    def has_advisories(self) -> bool:
        return not libdnf5.advisory.AdvisoryQuery(self._base).empty()

    def security_fixes(self) -> List[Tuple[str, str]]:
        fixes = security_advisories(self._base).get_advisory_packages_sorted_by_name_arch_evr()
        return [(fix.get_name(), fix.get_evr()) for fix in fixes]

    def unneeded(self) -> List[Rpm]:
        query = _Query(self._base)
        query.filter_unneeded()
        return wrap(query)

    def local(self, path: str) -> Rpm:
        given = self._where("repo_id", ["@commandline"])
        found = [p for p in given if os.path.samefile(p.handle.get_package_path(), path)]
        if not found:
            raise NoSolution(f"{path} is excluded by dnf's configuration", "excluded")
        return found[0]

    def groups(self, id_or_name: str) -> List[Group]:
        name = id_or_name.lstrip("^")
        groups = _by_id(libdnf5.comps.GroupQuery(self._base), "get_groupid")
        environments = _by_id(libdnf5.comps.EnvironmentQuery(self._base), "get_environmentid")
        found = [
            Group(f"^{own}", self._members(groups, self._groups_of(copies)), _is_installed(copies))
            for own, copies in _called(name, environments).items()
        ]
        for own, copies in _called(name, groups).items() if name == id_or_name else ():
            found.append(Group(own, self._members(groups, [own]), _is_installed(copies)))
        return found

    def _package_types(self) -> List[str]:
        return list(self._base.get_config().get_group_package_types_option().get_value())

    def _groups_of(self, environments: List[Any]) -> List[str]:
        """Returns the groups that installing the environment brings. Old releases lack defaults."""
        kinds = ["groups", "default_groups"]
        kinds += ["optional_groups"] if "optional" in self._package_types() else []
        getters = (getattr(e, f"get_{kind}", None) for e in environments for kind in kinds)
        return [name for getter in filter(None, getters) for name in getter()]

    def _members(self, groups: Dict[str, List[Any]], names: List[str]) -> Dict[str, str]:
        types = [getattr(libdnf5.comps, f"PackageType_{k.upper()}") for k in self._package_types()]
        return members_of(
            {p.get_name(): p.get_condition() for p in group.get_packages() if p.get_type() in types}
            for name in names
            for group in groups.get(name, ())
        )

    def relations(self, package: Rpm) -> Dict[str, List[str]]:
        handle = package.handle
        found = {
            name: [dependency.to_string() for dependency in getattr(handle, f"get_{name}")()]
            for name in RELATIONS
        }
        return {**found, "files": list(handle.get_files()), "vendor": [self.vendor(package)]}

    def vendor(self, package: Rpm) -> str:
        return str(package.handle.get_vendor())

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
