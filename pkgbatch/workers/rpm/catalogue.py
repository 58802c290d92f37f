"""The catalogue."""

from __future__ import absolute_import

import abc
from collections import namedtuple
from contextlib import contextmanager

from pkgbatch.workers.rpm.nevra import key, split_arch

MYPY = False
if MYPY:
    from typing import Callable, Dict, Iterator, List, Optional, Sequence, Tuple

    from pkgbatch.workers.rpm.nevra import Rpm

    Edges = Dict[str, List[str]]
    Abstract = abc.ABC
else:
    Abstract = abc.ABCMeta("Abstract", (object,), {})  # Python 2 has no abc.ABC

Group = namedtuple("Group", "id members installed")
"""`members` has each name of the host's `group_package_types`, with its condition or ""."""

RELATIONS = ("provides", "requires", "conflicts", "obsoletes", "recommends", "supplements")


class Catalogue(Abstract):
    """The installed and the available packages that the host does not exclude."""

    def preload(self, names):
        # type: (List[str]) -> None
        """A hint that these are about to be looked up, for sacks that scan at every query."""

    def with_key(self, name):
        # type: (str) -> List[Rpm]
        return [p for p in self.named(split_arch(name, None)[0]) if key(p) == name]

    def obsoleters_of(self, name):
        # type: (str) -> List[Rpm]
        """The available packages that would replace the installed one with this key."""
        return self.obsoleters([package for package in self.with_key(name) if package.installed])

    def obsoleters(self, installed):
        # type: (List[Rpm]) -> List[Rpm]
        """The available packages that would replace any of these."""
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
        """Every one."""

    @abc.abstractmethod
    def hide(self, packages):
        # type: (List[Rpm]) -> None
        """As if the host excluded them."""

    @contextmanager
    def hiding(self, packages):
        # type: (Sequence[Rpm]) -> Iterator[None]
        """Meanwhile, the solver does not see them. yum could not bring them back, so it does."""
        yield

    def hidden_builds(self):
        # type: () -> List[Rpm]
        """Available builds of installed names that the host hides: at least those that locks do."""
        return []

    @abc.abstractmethod
    def matching(self, spec):
        # type: (str) -> List[Rpm]
        """What the native install command takes this argument to mean."""

    @abc.abstractmethod
    def excludes(self, spec):
        # type: (str) -> bool
        """For an argument that matches nothing: whether it would, but for exclusions and locks."""

    @abc.abstractmethod
    def named(self, name):
        # type: (str) -> List[Rpm]
        """By exact name."""

    @abc.abstractmethod
    def providing(self, capability):
        # type: (str) -> List[Rpm]
        """By exact capability."""

    @abc.abstractmethod
    def obsoleting(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        """What replaces any of these, unless the host turns that off."""

    @abc.abstractmethod
    def obsoleting_name(self, name):
        # type: (str) -> List[Rpm]
        """What replaces a name that no package has any more."""

    @abc.abstractmethod
    def names(self):
        # type: () -> List[str]
        """Of every package."""

    @abc.abstractmethod
    def offered_by(self, repo):
        # type: (str) -> List[Rpm]
        """By the repository's id."""

    @abc.abstractmethod
    def upgradable(self):
        # type: () -> List[str]
        """The installed names that have a newer version, or an heir."""

    @abc.abstractmethod
    def has_advisories(self):
        # type: () -> bool
        """Whether any repository publishes an advisory, of any type and for any package."""

    @abc.abstractmethod
    def security_fixes(self):
        # type: () -> List[Tuple[str, str]]
        """The name and version of each package in a security advisory.

        It may leave out those that neither upgrade nor replace an installed package.
        """

    @abc.abstractmethod
    def unneeded(self):
        # type: () -> List[Rpm]
        """What the native autoremove would take."""

    @abc.abstractmethod
    def local(self, path):
        # type: (str) -> Rpm
        """A file that `load` was given."""

    @abc.abstractmethod
    def group(self, id_or_name):
        # type: (str) -> Optional[Group]
        """None if there is no such group."""

    @abc.abstractmethod
    def relations(self, package):
        # type: (Rpm) -> Dict[str, List[str]]
        """As text: each of `RELATIONS`, the files that the metadata lists, and the vendor."""

    @abc.abstractmethod
    def related(self, relation, packages, among):
        # type: (str, Sequence[Rpm], Sequence[Rpm]) -> List[List[Rpm]]
        """For each package, those of `among` that this one of its `RELATIONS` matches."""
