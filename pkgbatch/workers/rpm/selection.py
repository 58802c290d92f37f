"""Which packages a want stands for, given the metadata."""

from __future__ import absolute_import

from collections import namedtuple

from ..near import Spelling, no_such_version
from ..records import REMOVALS, standing, unknown
from .package import has_arch, is_native, is_usable, key, label, split_arch
from .standing import inspect, matching_installed

MYPY = False
if MYPY:
    from typing import Callable, Iterable, List

    from ..records import Want
    from .backend import Backend, Catalogue
    from .database import Database
    from .package import Rpm

Choice = namedtuple("Choice", "standing install remove")
"""`install` has lists of alternatives."""


def _prefer(packages, test):
    # type: (List[Rpm], Callable[[Rpm], object]) -> List[Rpm]
    return [package for package in packages if test(package)] or packages


class Selection(object):
    def __init__(self, backend, catalogue, database):
        # type: (Backend, Catalogue, Database) -> None
        self._backend = backend
        self._versions = backend.versions
        self._catalogue = catalogue
        self._database = database
        self._spelling = Spelling(catalogue.names)

    def choose(self, want):
        # type: (Want) -> Choice
        known = inspect(want, self._database, self._backend)
        if known.verdict in ("met", "refused"):
            return Choice(known, [], [])
        if want.ensure in REMOVALS:
            doomed = set(map(label, matching_installed(want, self._database, self._backend)))
            named = self._catalogue.named(split_arch(want.target, want.arch)[0])
            return Choice(known, [], [p for p in named if p.installed and label(p) in doomed])
        if want.kind == "file":
            return Choice(known, [[self._catalogue.local(want.target)]], [])
        if want.kind == "group":
            return self._choose_group(want)
        return self._choose_name(want)

    def _choose_group(self, want):
        # type: (Want) -> Choice
        names = self._catalogue.group(want.target)
        if names is None:
            return Choice(unknown("no group has the id " + want.target), [], [])
        # As the native command does, pass over the members that no repository has.
        members = [
            self.choose(want._replace(kind="name", target=n))
            for n in names
            if self._catalogue.named(n)
        ]
        members = [member for member in members if member.standing.verdict in ("met", "unmet")]
        install = [alternatives for member in members for alternatives in member.install]
        keys = [name for member in members for name in member.standing.packages]
        return Choice(standing(not install, keys), install, [])

    def _choose_name(self, want):
        # type: (Want) -> Choice
        name, arch = split_arch(want.target, want.arch)
        named = self._usable(self._catalogue.named(name))
        packages = self._heirs(want, name, named) or named or self._providers(name)
        if not packages:
            return Choice(self._spelling.no_such_name(want.target), [], [])
        fitting = [
            package
            for package in packages
            if (not arch or has_arch(package, arch))
            and self._versions.admits(want.constraint, package.version)
            and (package.installed or want.from_repo in (None, package.repo))
        ]
        if not fitting:
            others = ("%s.%s" % (p.version, p.arch) for p in self._newest_first(packages))
            return Choice(no_such_version(want, others), [], [])
        # An installed package of the asked name that its heir replaces is this want's change too.
        replaced = [key(p) for p in named if p.installed and p.name != fitting[0].name]
        return self._choose_version(want, _prefer(fitting, lambda p: is_native(p.arch)), replaced)

    def _heirs(self, want, name, named):
        # type: (Want, str, List[Rpm]) -> List[Rpm]
        if want.constraint or name.startswith(("/", "(")):
            return []
        newest = next(iter(self._newest_first(named)), None)
        heirs = self._usable(self._catalogue.obsoleting(name, newest))
        return self._installed_first([package for package in heirs if package.name != name])

    def _providers(self, name):
        # type: (str) -> List[Rpm]
        if name.startswith("("):  # rpm would read it as a boolean expression
            return []
        return self._installed_first(self._usable(self._catalogue.providing(name)))

    def _installed_first(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        """Once one stand-in is installed, it is the one."""
        installed = {package.name for package in packages if package.installed}
        return _prefer(packages, lambda package: package.name in installed)

    def _choose_version(self, want, packages, replaced):
        # type: (Want, List[Rpm], List[str]) -> Choice
        packages = self._newest_first(packages)
        current = next((package for package in packages if package.installed), None)
        offered = [package for package in packages if not package.installed]
        best = min([package.priority for package in offered] or [0])
        offered = [package for package in offered if package.priority == best]
        if want.ensure == "latest":
            if current:
                offered = [
                    p for p in offered if self._versions.compare(p.version, current.version) > 0
                ]
            newest = {package.name: package.version for package in reversed(offered)}
            offered = [package for package in offered if package.version == newest[package.name]]
        if current and not (want.ensure == "latest" and offered):
            exact = current.version if want.ensure == "latest" else ""
            return Choice(standing(True, [key(current)], exact), [], [])
        single = want.ensure == "latest" and len({p.version for p in offered}) == 1
        keys = [key(package) for package in offered] + replaced
        return Choice(standing(False, keys, offered[0].version if single else ""), [offered], [])

    def _newest_first(self, packages):
        # type: (Iterable[Rpm]) -> List[Rpm]
        return sorted(packages, key=lambda p: self._versions.sort_key(p.version), reverse=True)

    def _usable(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        return [package for package in packages if is_usable(package.arch)]
