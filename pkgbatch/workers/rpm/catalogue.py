"""This module says which queries on package metadata each backend must answer."""

import abc
from collections import namedtuple
from contextlib import contextmanager

from pkgbatch.workers.rpm.nevra import key, split_arch

MYPY = False
if MYPY:
    from typing import Callable, Dict, Iterable, Iterator, List, Sequence, Tuple

    from pkgbatch.workers.rpm.nevra import Rpm

    Edges = Dict[str, List[str]]
    Abstract = abc.ABC
else:
    Abstract = abc.ABCMeta("Abstract", (object,), {})  # Python 2 has no abc.ABC.

Group = namedtuple("Group", "id members installed")
"""`members` maps each name to the package that it is conditional on, or to "".

An environment is a group too. Its id starts with `^`, and its members are those of its groups.
"""

RELATIONS = ("provides", "requires", "conflicts", "obsoletes", "recommends", "supplements")


def members_of(groups):
    # type: (Iterable[Dict[str, str]]) -> Dict[str, str]
    """Joins the members of several groups. One that any group has without a condition has none."""
    members = {}  # type: Dict[str, str]
    for name, condition in (member for group in groups for member in group.items()):
        members[name] = members.get(name, condition) and condition
    return members


class Catalogue(Abstract):
    """Holds the installed packages, and the available ones that the host does not exclude."""

    def preload(self, names):
        # type: (List[str]) -> None
        """Hints that these names are about to be looked up, since dnf scans all at each query."""

    def with_key(self, name):
        # type: (str) -> List[Rpm]
        return [p for p in self.named(split_arch(name, None)[0]) if key(p) == name]

    def obsoleters_of(self, name):
        # type: (str) -> List[Rpm]
        """Returns the available packages that would replace the installed one with this key."""
        return self.obsoleters([package for package in self.with_key(name) if package.installed])

    def obsoleters(self, installed):
        # type: (List[Rpm]) -> List[Rpm]
        """Returns the available packages that would replace any of these."""
        return [p for p in self.obsoleting(installed) if not p.installed] if installed else []

    def edges(self, name_of, *rules):
        # type: (Callable[[Rpm], str], Tuple[str, List[Rpm], List[Rpm], bool]) -> Edges
        """Builds a graph. A rule has the arguments of `related`, and then a direction.

        If that is true, edges lead from a package to those that it matches, and otherwise back.
        """
        edges = {}  # type: Edges
        for relation, packages, among, forward in rules:
            matches = self.related(relation, packages, among) if packages and among else []
            for package, others in zip(packages, matches):
                for other in others:
                    start, end = (package, other) if forward else (other, package)
                    edges.setdefault(name_of(start), []).append(name_of(end))
        return edges

    @abc.abstractmethod
    def installed(self):
        # type: () -> List[Rpm]
        """Returns every installed package."""

    @abc.abstractmethod
    def hide(self, packages):
        # type: (List[Rpm]) -> None
        """Hides the packages for good, as if the host excluded them."""

    @contextmanager
    def hiding(self, packages):
        # type: (Sequence[Rpm]) -> Iterator[None]
        """Hides the packages from the solver within the block. On yum it does nothing."""
        yield

    def every_build(self, names):
        # type: (List[str]) -> List[Rpm]
        """Returns the packages of these names, with the hidden ones if the bindings show them."""
        return [package for name in names for package in self.named(name)]

    def hidden_builds(self):
        # type: () -> List[Rpm]
        """Returns hidden builds of installed names, at least those that version locks hide."""
        return []

    @abc.abstractmethod
    def matching(self, spec):
        # type: (str) -> List[Rpm]
        """Returns what the native install command takes this argument to mean."""

    @abc.abstractmethod
    def excludes(self, spec):
        # type: (str) -> bool
        """Says whether only exclusions or locks keep this argument from matching anything."""

    @abc.abstractmethod
    def named(self, name):
        # type: (str) -> List[Rpm]
        """Returns the packages with exactly this name."""

    @abc.abstractmethod
    def providing(self, capability):
        # type: (str) -> List[Rpm]
        """Returns the packages that provide exactly this capability."""

    @abc.abstractmethod
    def obsoleting(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        """Returns the packages that obsolete any of these, unless the host turns obsoletes off."""

    @abc.abstractmethod
    def obsoleting_name(self, name):
        # type: (str) -> List[Rpm]
        """Returns the packages that obsolete a name which no package has any more."""

    @abc.abstractmethod
    def names(self):
        # type: () -> List[str]
        """Returns the name of every package."""

    @abc.abstractmethod
    def offered_by(self, repo):
        # type: (str) -> List[Rpm]
        """Returns the packages of the repository with this id."""

    @abc.abstractmethod
    def upgradable(self):
        # type: () -> List[str]
        """Returns the installed names that have a newer version or an obsoleter."""

    @abc.abstractmethod
    def has_advisories(self):
        # type: () -> bool
        """Says whether any repository publishes an advisory, of any type and for any package."""

    @abc.abstractmethod
    def security_fixes(self):
        # type: () -> List[Tuple[str, str]]
        """Returns the name and the version of each package in a security advisory.

        It may leave out those that neither upgrade nor replace an installed package.
        """

    @abc.abstractmethod
    def unneeded(self):
        # type: () -> List[Rpm]
        """Returns the packages that the native autoremove would take."""

    @abc.abstractmethod
    def local(self, path):
        # type: (str) -> Rpm
        """Returns the package in a file that `Backend.load` was given."""

    @abc.abstractmethod
    def groups(self, id_or_name):
        # type: (str) -> List[Group]
        """Returns the groups and environments of this id or name. `^` allows only the latter."""

    @abc.abstractmethod
    def relations(self, package):
        # type: (Rpm) -> Dict[str, List[str]]
        """Maps each of `RELATIONS`, and also `files` and `vendor`, to the package's entries."""

    def vendor(self, package):
        # type: (Rpm) -> str
        """Returns the vendor without `relations`, which lists thousands of symbols for a kernel."""
        return getattr(package.handle, "vendor", None) or ""

    @abc.abstractmethod
    def related(self, relation, packages, among):
        # type: (str, Sequence[Rpm], Sequence[Rpm]) -> List[List[Rpm]]
        """Lists, for each package, those of `among` that its relation of this kind matches."""
