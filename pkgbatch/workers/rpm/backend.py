"""This module says what dnf 4, dnf5 and yum must each supply to the shared rpm worker."""

import abc
from collections import namedtuple
from contextlib import contextmanager

from pkgbatch.workers.rpm.catalogue import Abstract, Catalogue
from pkgbatch.workers.rpm.module_streams import ModuleStreams

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterator, List, Mapping, Optional, Sequence, Set, Tuple

    from pkgbatch.protocol.records import Fault, Scope
    from pkgbatch.workers.rpm.database.version_locks import VersionLocks
    from pkgbatch.workers.rpm.installing.transcript import CommitJournal
    from pkgbatch.workers.rpm.nevra import Rpm
    from pkgbatch.workers.versions import VersionOrder


SolverRequest = namedtuple("SolverRequest", "verb spec packages repo")
"""This is one argument of a native command.

`verb` is install, reinstall, upgrade, remove, "install group", "remove group", "install module",
"remove module" or "upgrade host", whose `spec` is all or security. `packages` are all that may
answer it. The manager gets `spec`, to choose by its own rules, or if that is empty, the packages.
"""

Choice = namedtuple("Choice", "standing requests")
"""This says whether a want is met, and has the `SolverRequest`s that would meet it."""

SolverJob = namedtuple("SolverJob", "requests keep_installed keep_out")
"""This is the input of one solver run: requests, and the packages that must stay or stay away."""

Moves = namedtuple("Moves", "incoming outgoing dependencies")
"""This is the solver's answer. It will mark the incoming `dependencies` as automatic."""


UnreadableRepository = namedtuple("UnreadableRepository", "repo cause usable required")
"""A repository is `usable` if older metadata serves, and `required` if it may not be skipped."""

SigningRule = namedtuple("SigningRule", "required keys")
"""This says whether a repository's packages must be signed, and has the URLs of its keys."""

Keyrings = namedtuple("Keyrings", "folder pattern copy")
"""The keys for a repository's metadata match `pattern` % id in `folder`, or a dry run's `copy`."""


class Backend(Abstract):
    """Wraps one manager's bindings, for at most one transaction."""

    versions = None  # type: VersionOrder  # type: ignore[assignment]
    version_locks = None  # type: VersionLocks  # type: ignore[assignment]
    modules = ModuleStreams()
    description = ""
    """This has the manager's name and version."""
    cache_folder = ""
    """The manager keeps what it has downloaded under this folder."""
    override_folders = ()  # type: Sequence[str]
    lists_newcomers = True
    """If this is true, `check-update` also lists a new package that replaces an installed one."""
    why_no_recommends = ""
    """If the manager cannot install weak dependencies, this says so."""

    @property
    def keyrings(self):
        # type: () -> Keyrings
        return Keyrings(self.cache_folder, "%s-" + "[0-9a-f]" * 16 + "/pubring", "cache")

    @abc.abstractmethod
    def setting(self, name):
        # type: (str) -> Any
        """Returns a value of the main configuration, by the name that it has in dnf.conf."""

    @abc.abstractmethod
    def automatic(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        """Returns those of the packages that are marked as mere dependencies."""

    @abc.abstractmethod
    def set_reason(self, packages, wanted):
        # type: (List[Rpm], bool) -> None
        """Records that a user asked for the packages, or that they are dependencies.

        It adds no entry to the history if it can, since `history undo last` would then undo that.
        """

    @abc.abstractmethod
    def groups(self):
        # type: () -> List[str]
        """Returns the ids of the groups, and `^` with those of the environments, on record."""

    @abc.abstractmethod
    def set_groups(self, recorded, packages):
        # type: (Mapping[str, bool], List[Rpm]) -> None
        """Records or forgets groups after `load`. Their members among `packages` become theirs."""

    @abc.abstractmethod
    def labels_in_solver(self, scratch):
        # type: (str) -> Set[str]
        """Returns the installed packages as the solver reads them, which is not through `rpm`."""

    @abc.abstractmethod
    def read_sources(self):
        # type: () -> None
        """Parses the .repo files as the native command does, and lets the bindings raise."""

    @abc.abstractmethod
    def expand(self, text):
        # type: (str) -> str
        """Replaces variables such as $releasever."""

    @abc.abstractmethod
    def settings_files(self):
        # type: () -> List[str]
        """Returns patterns for the files, other than sources, that affect what is chosen."""

    @abc.abstractmethod
    def fetch(self, url, folder, tls):
        # type: (str, str, Dict[str, Any]) -> str
        """Downloads a URL with the host's settings, apart from `tls`. Returns the file's path."""

    @abc.abstractmethod
    def locations(self, package):
        # type: (Rpm) -> List[str]
        """Returns the URL of the package's file on each mirror."""

    @abc.abstractmethod
    def lock(self):
        # type: () -> None
        """Takes the manager's lock until `close`, or raises `LockHeld`."""

    @abc.abstractmethod
    def load(self, scope, scratch, files, unlocked, filelists, profiles=()):
        # type: (Scope, str, Dict[str, str], Set[str], bool, Sequence[str]) -> Tuple[Catalogue, List[UnreadableRepository]]
        """Loads metadata, with file lists if asked, and ignores the version locks on `unlocked`.

        `files` maps each local file to the link to open it by. The streams that the specs in
        `profiles` name are on offer, as they are once `dnf install @SPEC` has enabled them.
        """

    @abc.abstractmethod
    def resolve(self, job, may_erase):
        # type: (SolverJob, bool) -> Moves
        """Runs the native solver, or raises `NoSolution`. `may_erase` acts as `--allowerasing`."""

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
        """Fetches the packages, and checks them against the metadata."""

    def check_signatures(self, packages):
        # type: (List[Rpm]) -> List[Fault]
        """Checks fetched packages as the native command would, unless `commit` does that."""
        return []

    def signing_rules(self):
        # type: () -> Dict[str, SigningRule]
        """Returns, after `load`, the rule of every repository, whether it is enabled or not."""
        raise NotImplementedError("this manager takes no saved archives")

    @abc.abstractmethod
    def cache_path(self, package):
        # type: (Rpm) -> Optional[str]
        """Returns where `download` first looks for the file, or None for a local package."""

    @abc.abstractmethod
    def path(self, package):
        # type: (Rpm) -> str
        """Returns the file that the commit will read, after `download`."""

    @abc.abstractmethod
    def checksum(self, package):
        # type: (Rpm) -> str
        """Returns the `sha256:...` of the repository's metadata, or nothing for a local file."""

    @abc.abstractmethod
    def rank(self, package):
        # type: (Rpm) -> Tuple[int, int]
        """Returns its repository's priority and cost. Of equal builds, the lowest is taken."""

    @abc.abstractmethod
    def size(self, package):
        # type: (Rpm) -> int
        """Returns the size of the package's file in bytes."""

    @abc.abstractmethod
    def installed_size(self, package):
        # type: (Rpm) -> int
        """Returns the bytes that the package's files take once it is installed."""

    @abc.abstractmethod
    def metadata_dates(self):
        # type: () -> List[float]
        """Returns, after `load`, when each usable repository's metadata was last found current."""

    def foresee(self, job):
        # type: (SolverJob) -> List[Rpm]
        """Returns what the job would bring. A child process calls it, during a commit."""
        return list(self.resolve(job, True).incoming)

    def download_ahead(self, packages, directory):
        # type: (List[Rpm], str) -> None
        """Downloads into the directory, and checks nothing. A child process calls it."""
        raise NotImplementedError("this manager does not prefetch")

    @abc.abstractmethod
    def commit(self, journal):
        # type: (CommitJournal) -> None
        """Runs the last resolved transaction, and tells the journal what happens."""

    @abc.abstractmethod
    def close(self):
        # type: () -> None
        """Releases the locks and tidies the cache."""
