"""`Provider` is the engine's one interface to a package manager.

A provider reports facts. Isolation, credit and verification are the engine's job.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from pkgbatch.errors import PkgbatchError, Reason
from pkgbatch.plan.constraints import Constraint
from pkgbatch.protocol.records import (
    Build,
    Commit,
    Database,
    Downloads,
    Fault,
    Judgement,
    Layout,
    Metadata,
    ModuleSetting,
    Offers,
    PinCheck,
    Scope,
    Scripts,
    Size,
    Solution,
    Standing,
    Stream,
    Transcript,
    Want,
)
from pkgbatch.protocol.scrubber import Scrubber

Ability = Literal[
    "set_up",
    "maintenance",
    "scripts",
    "debconf",
    "sources",
    "pins",
    "key_database",
    "excludes",
    "locks",
    "archives",
    "repacking",
    "partial_salvage",
    "transcripts",
    "blame",
    "cleaning",
    "decompression",
    "modules",
    "groups",
    "queries",
    "sizes",
    "architectures",
]
"""A provider may do these things besides the basics. `Provider` has a section for each."""

KEYS_OF_ABILITY: Mapping[Ability, Sequence[str]] = {
    "maintenance": ("upgrade", "autoremove", "mark"),
    "scripts": ("debconf", "env", "start_services"),
    "sources": ("allow_excluded",),
}
"""A state that sets one of these keys fails without the ability, so that none is ignored."""


class ProviderError(PkgbatchError):
    """An operation failed. The engine fails the states at hand, and goes on with the plan."""

    reason: Reason = "error"
    packages: tuple[str, ...] = ()
    advice = ""

    def about(self, packages: Iterable[str]) -> ProviderError:
        """Adds the keys of the packages that are in the way, and returns this error."""
        self.packages = tuple(packages)
        return self

    def because(self, reason: Reason, advice: str = "") -> ProviderError:
        """Sets the `reason` and `advice` of the states that this error fails, and returns it."""
        self.reason = reason
        self.advice = advice
        return self


class Locked(ProviderError):
    """Another process holds a lock; the message names it. The engine repeats the call."""

    reason = "locked"


class Unsolvable(ProviderError):
    """The wants cannot all be met; the message is the solver's."""

    reason = "unsolvable"


class SolverCrash(ProviderError):
    """The solver gave no verdict. The engine looks for the state that causes it."""


class Restarts(NamedTuple):
    names: list[str]
    """These services and programs still run code that has been replaced."""
    unread: int
    """This many processes could not be looked at."""


class Observer(Protocol):
    """A provider reports to the session through this."""

    def progress(self, phase: str, package: str, fraction: float) -> None:
        """Reports progress. `phase` is refresh, download or install."""

    @property
    def stopping(self) -> bool:
        """Tells whether a refresh or a download may be abandoned. A commit never is."""

    @property
    def scrubber(self) -> Scrubber:
        """Returns the scrubber that masks the session's secrets."""


class Provider(ABC):
    """A provider drives one package manager for one run.

    A transaction is `lock`, `load`, `survey`, any number of `solve`, then `fetch` and `commit` of
    the last solution, perhaps `salvage`, and always `release`. A dry run only loads and solves.
    """

    name: str
    family: str
    """This is `apt` or `rpm`, and says which of an item's per-family names applies."""
    abilities: frozenset[Ability] = frozenset()
    """The engine calls the methods of an ability only if it is declared here."""

    @abstractmethod
    def start(self, observer: Observer) -> str:
        """Gets ready and returns the manager's name and version, or raises `StartError`."""

    @abstractmethod
    def recommends(self) -> bool:
        """Tells whether the host installs weak dependencies."""

    @abstractmethod
    def admits(self, constraint: Constraint, version: str) -> bool:
        """Tells whether the version meets the constraint, by the native rules."""

    @abstractmethod
    def overlap(self, one: Constraint, other: Constraint) -> bool:
        """Returns false only if no version can meet both constraints."""

    @abstractmethod
    def installed(self) -> Database:
        """Reads the package database afresh."""

    @abstractmethod
    def inspect(self, wants: Sequence[Want]) -> list[Standing]:
        """Judges each want by the database as last read, without repository metadata."""

    @abstractmethod
    def automatic(self, packages: Sequence[str]) -> list[str]:
        """Returns those of the packages that are marked as mere dependencies."""

    @abstractmethod
    def lock(self) -> None:
        """Keeps other package managers out until `release`. It never waits, but raises `Locked`."""

    @abstractmethod
    def repair(self) -> Sequence[Fault] | None:
        """Finishes an interrupted transaction, as far as that is safe.

        A fault of the kind `script` fails the run, and any other is a warning.
        """

    @abstractmethod
    def load(self, wants: Sequence[Want], scope: Scope) -> Metadata:
        """Loads what is needed to solve these wants."""

    @abstractmethod
    def survey(self, wants: Sequence[Want]) -> list[Standing]:
        """Judges each want with the loaded metadata, so no verdict is `unsure`."""

    @abstractmethod
    def solve(self, wants: Sequence[Want], keep: Sequence[str]) -> Solution:
        """Meets every want, leaving `keep` as it is if possible, or raises `Unsolvable`.

        A solution may remove or move anything: the engine decides whether that is allowed.
        """

    @abstractmethod
    def fetch(self) -> list[Fault]:
        """Downloads and authenticates the last solution's packages."""

    @abstractmethod
    def commit(self) -> Commit:
        """Runs the last solution as one native transaction. The database will be the judge."""

    @abstractmethod
    def salvage(
        self, new: Sequence[str], unwanted: Sequence[str], untouched: Sequence[str] = ()
    ) -> list[str]:
        """Finishes what a failed commit did not try, and returns the packages that stay broken.

        Of the `new` packages, and of no others, it removes the broken and the `unwanted`. It leaves
        the `untouched` as they are; only a provider with `partial_salvage` is given those.
        """

    @abstractmethod
    def mark(self, wanted: Sequence[str], hold: Sequence[str], release: Sequence[str]) -> None:
        """Sets marks and holds. It is called between a `lock` and a `release` of its own."""

    @abstractmethod
    def release(self) -> None:
        """Unlocks, and forgets what was read, since the host's settings may be about to change."""

    @abstractmethod
    def close(self) -> None:
        """Ends the run, and waits for a commit that is still under way. It may be called twice."""

    # These methods are optional, and their defaults are right for any manager.

    def still_to_download(self) -> Mapping[str, int]:
        """Maps each package of the last solution that is not at hand to its archive's size."""
        return {}

    def prefetch(self, wants: Sequence[Want]) -> None:  # noqa: B027
        """After `fetch`, starts downloading for later batches, in order and in the background."""

    def load_and_prefetch(self, wants: Sequence[Want], scope: Scope) -> None:  # noqa: B027
        """Acts as `prefetch` outside a transaction. Even the load happens in the background."""

    def expect_more(self) -> None:  # noqa: B027
        """Gets ready, in the background, for what will follow the next `release`.

        It is never called before a commit that replaces or removes a package. The host's settings
        may still change, so they must not be read yet.
        """

    def pretend(self) -> bool:
        """Answers from now on as if the last solution were committed, or returns false.

        Without this, a dry run solves each batch with the earlier ones, and warns that this is
        less exact. To give the cause, raise `ProviderError`.
        """
        return False

    def details(self) -> dict[str, str]:
        """Returns facts about the provider, by subject, for `pkgbatch doctor`."""
        return {}

    def diagnose(self) -> str:
        """Describes any trouble that takes too long to look for in `installed`, and its cure."""
        return ""

    def restarts(self, *, replaced: bool, dry_run: bool) -> Restarts | None:
        """Names what still runs old code, after `close`, or returns None if it cannot tell.

        `replaced` says that this run has replaced or removed a package.
        """
        return None

    def version_locks(self, packages: Sequence[str]) -> Mapping[str, Sequence[str]]:
        """Returns the lines of each package's version locks, where a hold is more than a flag."""
        return {}

    def set_version_locks(self, locks: Mapping[str, Sequence[str]]) -> None:  # noqa: B027
        """Puts back what `version_locks` once returned. It is called as `mark` is."""

    # With "set_up", this is called in place of `start`.

    def set_up(
        self, observer: Observer, notify: Callable[[str], None], *, dry_run: bool, bootstrap: bool
    ) -> dict[str, tuple[str, str]]:
        """Starts, and returns the old and new version of each package that it had to change."""
        raise NotImplementedError

    # "maintenance" also takes the wants `upgrade` and `autoremove`, and obeys `keeps_mark`.

    def reboot_required(self) -> bool:
        """Tells whether the host needs a reboot, by the database as last read."""
        raise NotImplementedError

    def mark_automatic(self, packages: Sequence[str]) -> None:
        """Marks the packages as mere dependencies. It is called as `mark` is."""
        raise NotImplementedError

    # "scripts" has this method.

    def prepare_scripts(self, scripts: Scripts) -> None:
        """Sets what all package scripts run under, from now until `release`."""
        raise NotImplementedError

    # "debconf" has these. A provider with only "scripts" has packages that ask no questions.

    def judge_answers(
        self, scripts: Scripts, packages: Sequence[str], *, incoming: bool, dry_run: bool
    ) -> Judgement:
        """Judges the answers of a state with these packages, and changes nothing.

        With `incoming`, the archives of the last solution count as installed.
        """
        raise NotImplementedError

    def give_answers(self, packages: Sequence[str]) -> Judgement:
        """Reconfigures, under the lock, what lacks a prepared answer, and says how that went."""
        raise NotImplementedError

    # "sources" serves repository states and URLs, and obeys `Scope.sources`. With "excludes",
    # `allow_excluded` can also bring hidden packages to light.

    def layout(self) -> Layout:
        """Returns the folders of the manager's repository files."""
        raise NotImplementedError

    def new_folder(self) -> str:
        """Makes a folder that the manager's download user can reach. `close` removes it."""
        raise NotImplementedError

    def download(self, url: str, *, verified: bool, **tls: str | bool) -> str:
        """Fetches a file with the manager's proxy and TLS settings, and returns its path.

        `verified` says that the caller checks the contents. If not, https must not lead to http.
        On rpm, `tls` has a repository's own settings, such as `sslcacert`.
        """
        raise NotImplementedError

    def identify(self, path: str) -> str:
        """Describes the build in a package file, for `has_build`."""
        raise NotImplementedError

    def has_build(self, package: str, build: str) -> bool:
        """Tells whether an installed package is this very build."""
        raise NotImplementedError

    def read_sources(self) -> None:
        """Raises, with the cure, if the manager would refuse the host's repository files."""
        raise NotImplementedError

    def verify_repository(self, name: str, trial: Layout, key: str, *, pinned: bool) -> str:
        """Reads a repository of the trial folders, or raises. Returns any doubt that is left.

        If any source is `pinned`, it also learns what `check_pins` needs of the unread sources.
        """
        raise NotImplementedError

    def expand(self, text: str) -> str:
        """Replaces the manager's variables. Only the rpm family has any."""
        raise NotImplementedError

    # "pins" has this method, for apt's preferences.

    def check_pins(
        self, selectors: Mapping[str, Sequence[str]], folders: Layout
    ) -> Mapping[str, PinCheck]:
        """Judges the pin of each named repository state, without the network."""
        raise NotImplementedError

    # "key_database" has these, for the signing keys that rpm imports.

    def imported_keys(self, fingerprints: Sequence[str]) -> list[str]:
        """Returns those of the keys that the database has."""
        raise NotImplementedError

    def replace_key(self, fingerprint: str, armoured: str) -> None:
        """Takes a key out of the database, and imports the new text if there is one."""
        raise NotImplementedError

    def replace_metadata_keys(self, name: str, trial: Layout | None, *, dry_run: bool) -> None:
        """Checks a repository's metadata by the keys that verified `trial`, and by no older one."""
        raise NotImplementedError

    # "locks" names exact builds, as lock files need, and obeys `Scope.pins`.

    def incoming(self) -> list[Build]:
        """Returns the builds that the last solution would unpack, without their needs."""
        raise NotImplementedError

    def archives(self) -> Mapping[str, Sequence[str]]:
        """Maps each package to the very files that `commit` would read.

        A dry run fetches nothing, so it gets only the files that are on the host already.
        """
        raise NotImplementedError

    def closure(self, packages: Sequence[str]) -> list[Build]:
        """Returns, after `load`, these installed packages and the installed ones that they need."""
        raise NotImplementedError

    def cached(self, package: str, version: str) -> str:
        """Returns the package's file in the manager's own cache, or an empty string."""
        raise NotImplementedError

    def obtainable(self, builds: Sequence[Build]) -> list[Build]:
        """Returns, after `load`, those of the versions that a repository offers."""
        raise NotImplementedError

    # "archives" obeys `Scope.saved` and `Scope.offline`.

    def download_builds(self, builds: Sequence[Build], folder: str) -> Downloads:
        """Downloads and authenticates, after `load`. A build without a checksum means any copy.

        The files last until `release`. It changes neither a package nor a trusted key.
        """
        raise NotImplementedError

    # "repacking" makes an archive of an installed package.

    def why_no_repack(self) -> str:
        """Says what this host lacks for that, if anything."""
        raise NotImplementedError

    def repack(self, package: str, folder: str, *, purging: bool) -> str:
        """Returns the new archive. `purging` says that its configuration files are about to go."""
        raise NotImplementedError

    # "modules" serves module states, fills in `Database.modules`, and obeys `Scope.modules`.

    def streams(self) -> list[Stream]:
        """Returns, after `load`, the streams that the repositories have."""
        raise NotImplementedError

    def modular_packages(self) -> Mapping[str, str]:
        """Maps each installed package that was built for a stream to its `MODULE:STREAM`."""
        raise NotImplementedError

    def outsiders(self, module: str) -> Mapping[str, bool]:
        """Finds, after `load`, the module's installed packages that are not of its active stream.

        It maps each to whether the stream has a build of it.
        """
        raise NotImplementedError

    def set_modules(self, settings: Mapping[str, ModuleSetting]) -> None:
        """Stores these settings, under the lock. No package moves."""
        raise NotImplementedError

    # "groups" has these, for the manager's record of the groups that are installed.

    def groups(self) -> list[str]:
        """Returns the ids of the recorded groups, with `^` before that of an environment."""
        raise NotImplementedError

    def set_groups(self, recorded: Mapping[str, bool], packages: Sequence[str]) -> None:
        """Records or forgets groups, after `load` and under the lock. No package moves.

        Those of the `packages` that belong to a newly recorded group are marked as the group's.
        """
        raise NotImplementedError

    # "architectures" has these, for dpkg's foreign architectures.

    def architectures(self) -> list[str]:
        """Returns the architectures whose packages the host can install, its own included."""
        raise NotImplementedError

    def add_architectures(self, names: Sequence[str], *, dry_run: bool) -> None:
        """Adds them under the lock. A dry run answers, from the next `release` on, as if it had."""
        raise NotImplementedError

    # "queries", "sizes", "decompression", "transcripts", "blame" and "cleaning" have one each.

    def offers(self, names: Sequence[str] | None, *, upgradable: bool) -> Offers:
        """Looks up names and patterns after `load`, or without any the installed packages.

        With `upgradable`, it may leave out those that have no upgrade.
        """
        raise NotImplementedError

    def sizes(self) -> Mapping[str, Size]:
        """Returns the cost of each package of the last solution. It touches no file."""
        raise NotImplementedError

    def decompressed(self, packages: Sequence[str]) -> Mapping[str, str]:
        """After `fetch`, maps packages to copies of their archives that are quicker to read."""
        raise NotImplementedError

    def transcript(self) -> Transcript:
        """Returns what the last commit printed and set aside."""
        raise NotImplementedError

    def unsolvable_alone(self, wants: Sequence[Want]) -> list[str]:
        """Says, after a failed `solve`, why no other want could help each one, if that is so."""
        raise NotImplementedError

    def clean(self) -> None:
        """Deletes the manager's downloaded packages and metadata. It is called without the lock."""
        raise NotImplementedError
