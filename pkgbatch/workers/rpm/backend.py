"""What a manager's bindings must supply to the shared rpm worker."""

from __future__ import absolute_import

import abc
from collections import namedtuple
from contextlib import contextmanager

from pkgbatch.workers.rpm.catalogue import Abstract, Catalogue

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

    from pkgbatch.protocol.records import Fault, Scope
    from pkgbatch.workers.rpm.database.version_locks import VersionLocks
    from pkgbatch.workers.rpm.installing.transcript import CommitJournal
    from pkgbatch.workers.rpm.nevra import Rpm
    from pkgbatch.workers.versions import VersionOrder


SolverRequest = namedtuple("SolverRequest", "verb spec packages repo")
"""One argument of a native command.

`verb` is install, reinstall, upgrade, remove, "install group", "remove group" or "upgrade host",
whose `spec` is all or security. `packages` are all that may answer it. The manager gets `spec`, to
choose by its own rules, or if that is empty, the packages.
"""

SolverJob = namedtuple("SolverJob", "requests keep_installed keep_out")
"""One solver run."""

Moves = namedtuple("Moves", "incoming outgoing dependencies")
"""The solver's answer. `dependencies` are the incoming packages that it will mark as such."""


UnreadableRepository = namedtuple("UnreadableRepository", "repo cause usable required")
"""A repository that failed. `usable`: older metadata serves. `required`: the host's
`skip_if_unavailable` is off for it."""


class Backend(Abstract):
    versions = None  # type: VersionOrder  # type: ignore[assignment]
    version_locks = None  # type: VersionLocks  # type: ignore[assignment]
    cache_folder = ""
    """The manager keeps what it has downloaded under this folder."""
    why_no_recommends = ""
    """Empty if the manager can install weak dependencies."""

    @abc.abstractmethod
    def describe(self):
        # type: () -> str
        """The manager's name and version."""

    @abc.abstractmethod
    def setting(self, name):
        # type: (str) -> Any
        """Return a value of the main configuration."""

    def recommends(self):
        # type: () -> bool
        """Says whether the host installs weak dependencies."""
        return bool(self.setting("install_weak_deps"))

    @abc.abstractmethod
    def automatic(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        """Those that autoremove may take."""

    @abc.abstractmethod
    def set_reason(self, packages, wanted):
        # type: (List[Rpm], bool) -> None
        """Record that a user asked for them, or that they are dependencies.

        If possible without an entry in the history, which `history undo last` would then undo.
        """

    @abc.abstractmethod
    def read_sources(self):
        # type: () -> None
        """Parse those files as the native command does, and let the bindings raise."""

    @abc.abstractmethod
    def expand(self, text):
        # type: (str) -> str
        """Replace variables such as $releasever."""

    @abc.abstractmethod
    def settings_files(self):
        # type: () -> List[str]
        """Patterns for the files, other than sources, that bear on which packages are chosen."""

    @abc.abstractmethod
    def fetch(self, url, folder):
        # type: (str, str) -> str
        """Download with the host's proxy and TLS settings, and return the path."""

    @abc.abstractmethod
    def locations(self, package):
        # type: (Rpm) -> List[str]
        """Return the URL of its file on each mirror."""

    @abc.abstractmethod
    def lock(self):
        # type: () -> None
        """Take the manager's lock until `close`, or raise `LockHeld`."""

    @abc.abstractmethod
    def load(self, scope, scratch, files, unlocked, filelists):
        # type: (Scope, str, Dict[str, str], Set[str], bool) -> Tuple[Catalogue, List[UnreadableRepository]]
        """Load metadata, with file lists if asked, and ignore the locks on `unlocked`.

        `files` maps each local file to the link to open it by.
        """

    @abc.abstractmethod
    def resolve(self, job, may_erase):
        # type: (SolverJob, bool) -> Moves
        """Or raise `NoSolution`."""

    def set_best(self, best):
        # type: (bool) -> bool
        """Acts as `--best` or `--nobest` after `load`, and returns the earlier value."""
        return False  # yum has no such setting.

    @contextmanager
    def without_best(self):
        # type: () -> Iterator[None]
        """Lets `resolve` pass over a newest version that cannot be installed, within the block."""
        earlier = self.set_best(False)
        try:
            yield
        finally:
            self.set_best(earlier)

    @abc.abstractmethod
    def download(self, packages):
        # type: (List[Rpm]) -> List[Fault]
        """Get the packages and check their signatures as the native command would."""

    @abc.abstractmethod
    def cache_path(self, package):
        # type: (Rpm) -> Optional[str]
        """Where `download` looks first, and verifies what it finds; None for a local package."""

    @abc.abstractmethod
    def path(self, package):
        # type: (Rpm) -> str
        """Of the file that the commit will read, after `download`."""

    @abc.abstractmethod
    def checksum(self, package):
        # type: (Rpm) -> str
        """As `sha256:...`, by its repository's metadata. Empty for a local file."""

    @abc.abstractmethod
    def rank(self, package):
        # type: (Rpm) -> Tuple[int, int]
        """Its repository's priority and cost. Of equal builds, the solver takes the lowest."""

    @abc.abstractmethod
    def size(self, package):
        # type: (Rpm) -> int
        """Of its file, in bytes."""

    def download_ahead(self, job, skip, directory):
        # type: (SolverJob, List[Rpm], str) -> None
        """Downloads what the job needs, apart from `skip`. A child process calls it."""
        raise NotImplementedError("this manager does not prefetch")

    @abc.abstractmethod
    def commit(self, journal):
        # type: (CommitJournal) -> None
        """Run the last resolved transaction, telling the `CommitJournal` what happens."""

    @abc.abstractmethod
    def close(self):
        # type: () -> None
        """Release the locks and tidy the cache."""
