"""What a manager's bindings must supply to the shared rpm worker."""

from __future__ import absolute_import

import abc

MYPY = False
if MYPY:
    from typing import Dict, List, Optional, Sequence, Set, Tuple

    from ..records import Fault, Scope
    from ..versions import Versions
    from .journal import Journal
    from .package import Rpm

    _Abstract = abc.ABC
else:
    _Abstract = abc.ABCMeta("Abstract", (object,), {})  # Python 2 has no abc.ABC


class Job(object):
    """One solver run."""

    def __init__(self):
        # type: () -> None
        self.install = []  # type: List[List[Rpm]]
        """One of each list."""
        self.remove = []  # type: List[Rpm]
        self.keep_installed = []  # type: List[Rpm]
        self.keep_out = []  # type: List[Rpm]
        self.groups = []  # type: List[str]


class Catalogue(_Abstract):
    """The installed and the available packages, once metadata is loaded."""

    def expect(self, names):
        # type: (List[str]) -> None
        """A hint that these are about to be looked up, for sacks that scan at every query."""

    @abc.abstractmethod
    def named(self, name):
        # type: (str) -> List[Rpm]
        """By exact name."""

    @abc.abstractmethod
    def providing(self, capability):
        # type: (str) -> List[Rpm]
        """By virtual name or by file path."""

    @abc.abstractmethod
    def obsoleting(self, name, package):
        # type: (str, Optional[Rpm]) -> List[Rpm]
        """What replaces this package or, if there is none, its name."""

    @abc.abstractmethod
    def names(self):
        # type: () -> List[str]
        """Of every package."""

    @abc.abstractmethod
    def local(self, path):
        # type: (str) -> Rpm
        """A file that `load` was given."""

    @abc.abstractmethod
    def group(self, identifier):
        # type: (str) -> Optional[List[str]]
        """The names that installing the group asks for; None if there is no such group."""

    @abc.abstractmethod
    def related(self, relation, packages, among):
        # type: (str, Sequence[Rpm], Sequence[Rpm]) -> List[List[Rpm]]
        """For each package, those of `among` that its requires, recommends, supplements,
        conflicts or obsoletes match."""


class Backend(_Abstract):
    versions = None  # type: Versions  # type: ignore[assignment]
    why_no_recommends = ""
    """Empty if the manager can install weak dependencies."""

    @abc.abstractmethod
    def describe(self):
        # type: () -> str
        """The manager's name and version."""

    @abc.abstractmethod
    def recommends(self):
        # type: () -> bool
        """Whether the host installs weak dependencies."""

    @abc.abstractmethod
    def installonly(self):
        # type: () -> List[str]
        """Packages that provide one of these may be installed in several versions."""

    @abc.abstractmethod
    def protected(self):
        # type: () -> List[str]
        """Names that must never be removed."""

    @abc.abstractmethod
    def why_no_holds(self):
        # type: () -> str
        """Empty if the host can hold packages."""

    @abc.abstractmethod
    def held(self, names):
        # type: (List[str]) -> Set[str]
        """Those that have a version lock."""

    @abc.abstractmethod
    def set_holds(self, release, hold):
        # type: (Set[str], List[Rpm]) -> None
        """Drop the locks on the names, then lock the packages."""

    @abc.abstractmethod
    def automatic(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        """Those that autoremove may take."""

    @abc.abstractmethod
    def mark_wanted(self, packages):
        # type: (List[Rpm]) -> None
        """Record that a user asked for them."""

    @abc.abstractmethod
    def lock(self):
        # type: () -> None
        """Take the manager's lock until `close`, or raise `Locked`."""

    @abc.abstractmethod
    def load(self, scope, files, unlocked, with_paths):
        # type: (Scope, Dict[str, str], Set[str], bool) -> Tuple[Catalogue, List[Fault]]
        """Load metadata, with file lists if asked, and ignore the locks on `unlocked`.

        `files` maps each local file to the link to open it by.
        """

    @abc.abstractmethod
    def resolve(self, job, may_erase):
        # type: (Job, bool) -> Tuple[List[Rpm], List[Rpm]]
        """What comes and what goes, or `Unsolvable`."""

    @abc.abstractmethod
    def download(self, packages):
        # type: (List[Rpm]) -> List[Fault]
        """Get the packages and check their signatures as the native command would."""

    @abc.abstractmethod
    def cache_path(self, package):
        # type: (Rpm) -> Optional[str]
        """Where `download` looks first, and verifies what it finds; None for a local package."""

    @abc.abstractmethod
    def download_ahead(self, job, skip, directory):
        # type: (Job, List[Rpm], str) -> None
        """In a child process: download what the job needs, apart from `skip`, to the directory."""

    @abc.abstractmethod
    def commit(self, journal):
        # type: (Journal) -> None
        """Run the last resolved transaction, telling the `Journal` what happens."""

    @abc.abstractmethod
    def close(self):
        # type: () -> None
        """Release the locks and tidy the cache."""
