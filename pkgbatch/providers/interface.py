"""What a provider must do. Isolation, attribution and verification are the engine's job."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, runtime_checkable

from pkgbatch.errors import PkgbatchError, Reason
from pkgbatch.plan.constraints import Constraint
from pkgbatch.protocol.names import words_of
from pkgbatch.protocol.records import (
    Build,
    Commit,
    Database,
    Fault,
    Judgement,
    Layout,
    Metadata,
    PinCheck,
    Scope,
    Scripts,
    Solution,
    Standing,
    Transcript,
    Want,
)
from pkgbatch.protocol.scrubber import Scrubber


class ProviderError(PkgbatchError):
    """An operation failed. The engine fails the states at hand, and goes on with the plan."""

    reason: Reason = "error"
    packages: tuple[str, ...] = ()

    def about(self, packages: Iterable[str]) -> ProviderError:
        """The same error, with the keys of the packages that are in the way."""
        self.packages = tuple(packages)
        return self

    def because(self, reason: Reason) -> ProviderError:
        """The same error, with another `reason` for the results of the states that it fails."""
        self.reason = reason
        return self


class Locked(ProviderError):
    """Another process holds a lock; the message names it. The engine repeats the call."""

    reason = "locked"


class Unsolvable(ProviderError):
    """The wants cannot all be met; the message is the solver's."""

    reason = "unsolvable"

    def __init__(self, *details: object) -> None:
        """Until `about` says which packages it means, any word of the solver's may be one."""
        super().__init__(*details)
        self.about(words_of(str(self)))


class SolverCrash(ProviderError):
    """The solver gave no verdict. The engine looks for the state that causes it."""


class Observer(Protocol):
    def progress(self, phase: str, package: str, fraction: float) -> None:
        """`phase` is refresh, download or install."""

    @property
    def stopping(self) -> bool:
        """Whether a refresh or a download may be abandoned. A commit never is."""

    @property
    def scrubber(self) -> Scrubber:
        """Masks the session's secrets."""


class Provider(ABC):
    """One package manager, for one run.

    A transaction is `lock`, `load`, `survey`, any number of `solve`, then `fetch` and `commit` of
    the last solution, perhaps `salvage`, and always `release`. A dry run only loads and solves.
    """

    name: str
    family: str
    """Which of an item's per-family names applies: `apt` or `rpm`."""

    @abstractmethod
    def start(self, observer: Observer) -> str:
        """Get ready and return the manager's name and version, or raise `StartError`."""

    @abstractmethod
    def recommends(self) -> bool:
        """Whether the host installs weak dependencies."""

    @abstractmethod
    def admits(self, constraint: Constraint, version: str) -> bool:
        """Whether the version meets the constraint, by the native rules."""

    @abstractmethod
    def overlap(self, one: Constraint, other: Constraint) -> bool:
        """False only if no version can meet both."""

    @abstractmethod
    def installed(self) -> Database:
        """Read the package database afresh."""

    @abstractmethod
    def inspect(self, wants: Sequence[Want]) -> list[Standing]:
        """Judge by the database as last read, without repository metadata."""

    @abstractmethod
    def automatic(self, packages: Sequence[str]) -> list[str]:
        """Those that are marked as mere dependencies."""

    @abstractmethod
    def lock(self) -> None:
        """Keep other package managers out until `release`. Never waits: raises `Locked`."""

    @abstractmethod
    def repair(self) -> Sequence[Fault] | None:
        """Finish an interrupted transaction, as far as that is safe.

        A fault of the kind `script` fails the run, and any other is a warning.
        """

    @abstractmethod
    def load(self, wants: Sequence[Want], scope: Scope) -> Metadata:
        """Load what is needed to solve these wants."""

    @abstractmethod
    def survey(self, wants: Sequence[Want]) -> list[Standing]:
        """Judge with metadata, so never `unsure`."""

    @abstractmethod
    def solve(self, wants: Sequence[Want], keep: Sequence[str]) -> Solution:
        """Meet every want, leaving `keep` as it is if possible, or raise `Unsolvable`.

        A solution may remove or move anything: the engine decides whether that is allowed.
        """

    @abstractmethod
    def fetch(self) -> list[Fault]:
        """Download and authenticate the last solution's packages."""

    def prefetch(self, wants: Sequence[Want]) -> None:  # noqa: B027
        """Optional: start downloading for later batches, in the background."""

    def expect_more(self) -> None:  # noqa: B027
        """Optional: get ready, in the background, for what will follow the next `release`.

        Never called before a commit that replaces or removes a package. The host's settings may
        still change, so they must not be read yet.
        """

    @abstractmethod
    def commit(self) -> Commit:
        """Run the last solution as one native transaction. The database will be the judge."""

    @abstractmethod
    def salvage(self, new: Sequence[str], unwanted: Sequence[str]) -> list[str]:
        """After a failed commit, finish what was not tried, and return what stays broken.

        Of the `new` packages, and of no others, remove the broken and the `unwanted`.
        """

    def salvage_except(self, spared: Sequence[str], unwanted: Sequence[str]) -> list[str]:
        """As `salvage`, but remove only the `unwanted`, and leave the `spared` as they are."""
        return self.salvage(unwanted, unwanted)

    @abstractmethod
    def mark(self, wanted: Sequence[str], hold: Sequence[str], release: Sequence[str]) -> None:
        """Set marks and holds. Called between a `lock` and a `release` of its own."""

    def version_locks(self, packages: Sequence[str]) -> Mapping[str, Sequence[str]]:
        """Optional, where a hold is more than a flag: each package's locks, a line for each."""
        return {}

    def set_version_locks(self, locks: Mapping[str, Sequence[str]]) -> None:  # noqa: B027
        """Optional: put back what `version_locks` once returned. It is called as `mark` is."""

    @abstractmethod
    def release(self) -> None:
        """Unlock, and forget what was read: the host's settings may be about to change."""

    @abstractmethod
    def close(self) -> None:
        """End the run, waiting for a commit that is still under way. May be called twice."""


@runtime_checkable
class CanPretend(Protocol):
    """Without this, a dry run solves each batch together with the earlier ones: less exact."""

    def pretend(self) -> bool:
        """In a dry run: answer from now on as if the last solution were committed, if possible."""


@runtime_checkable
class CanDiagnose(Protocol):
    """For `pkgbatch doctor`."""

    def details(self) -> dict[str, str]:
        """Facts about the provider, by subject."""

    def diagnose(self) -> str:
        """Trouble that takes too long to look for in `installed`, and its cure."""


@runtime_checkable
class CanMaintain(Protocol):
    def reboot_required(self) -> bool:
        """By the database as last read."""

    def mark_automatic(self, packages: Sequence[str]) -> None:
        """As `mark`."""


@runtime_checkable
class CanConfigure(Protocol):
    def prepare_scripts(self, scripts: Scripts) -> None:
        """For all that runs package scripts from now until `release`."""

    def judge_answers(
        self, scripts: Scripts, packages: Sequence[str], *, incoming: bool, dry_run: bool
    ) -> Judgement:
        """Judge the answers of a state with these packages, and change nothing.

        With `incoming`, the archives of the last solution count as installed.
        """

    def give_answers(self, packages: Sequence[str]) -> Judgement:
        """Under the lock: reconfigure what lacks a prepared answer, and say how that went."""


@runtime_checkable
class CanAddSources(Protocol):
    def layout(self) -> Layout: ...

    def new_folder(self) -> str:
        """Gone after `close`. The manager's unprivileged download user can reach into it."""

    def download(self, url: str, *, verified: bool) -> str:
        """Fetch with the manager's proxy and TLS settings, and return the path.

        `verified` says that the caller checks the contents. If not, https must not lead to http.
        """

    def identify(self, path: str) -> str:
        """Describe the build in a package file, for `has_build`."""

    def has_build(self, package: str, build: str) -> bool:
        """Whether an installed package is this very build."""

    def read_sources(self) -> None:
        """Raise, with the cure, if the manager would refuse the host's repository files."""

    def verify_repository(self, name: str, trial: Layout, key: str, *, pinned: bool) -> str:
        """Read a repository of the trial, or raise. Returns the doubt that is left, if any.

        If any source is `pinned`, also learn what `check_pins` needs of the unread sources.
        """

    def check_pins(
        self, selectors: Mapping[str, Sequence[str]], folders: Layout
    ) -> Mapping[str, PinCheck]:
        """On apt: judge the pin of each named repository state, without the network."""

    def expand(self, text: str) -> str:
        """On rpm: replace the manager's variables."""

    def imported_keys(self, fingerprints: Sequence[str]) -> list[str]:
        """On rpm: those of the keys that its database has."""

    def replace_key(self, fingerprint: str, armoured: str) -> None:
        """On rpm: take a key out of its database, and import the new text if there is one."""


@runtime_checkable
class CanLock(Protocol):
    """It also obeys the `pins` of a `Scope`."""

    def incoming(self) -> list[Build]:
        """What the last solution would unpack, without its needs."""

    def archives(self) -> Mapping[str, Sequence[str]]:
        """By package, the very files that `commit` would read.

        A dry run fetches nothing, so it gets only the files that are on the host already.
        """

    def closure(self, packages: Sequence[str]) -> list[Build]:
        """After `load`: these installed packages, and all the installed ones that they need."""

    def cached(self, package: str, version: str) -> str:
        """Its file in the manager's own cache, or nothing."""


@runtime_checkable
class CanTranscribe(Protocol):
    def transcript(self) -> Transcript:
        """After `commit`."""


@runtime_checkable
class CanBlame(Protocol):
    def unsolvable_alone(self, wants: Sequence[Want]) -> list[str]:
        """After a `solve` has failed: for each want, why no other could help it, or nothing."""


@runtime_checkable
class CanDecompress(Protocol):
    def decompress_ahead(self, wanted: bool) -> None:
        """Whether `fetch` may set idle cores to work on the archives."""


@runtime_checkable
class CanClean(Protocol):
    def clean(self) -> None:
        """Delete the manager's downloaded packages and metadata. Called without the lock."""


class Listener(Observer, Protocol):
    def notify(self, message: str) -> None: ...


@runtime_checkable
class NeedsSetup(Protocol):
    def set_up(
        self, listener: Listener, *, dry_run: bool, bootstrap: bool
    ) -> dict[str, tuple[str, str]]:
        """In place of `start`. Returns the old and new version of each package that it changed."""
