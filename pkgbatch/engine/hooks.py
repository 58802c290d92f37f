"""A feature joins the engine by extending one of these classes. By themselves they add nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from pkgbatch.engine.values import Changeset, Failure, Item, Outcomes, Request
from pkgbatch.protocol.records import Fault, Layout, ModuleSetting, SavedArchive
from pkgbatch.report import Loss

if TYPE_CHECKING:
    from pkgbatch.engine.host.host import Host, OpenTransaction
    from pkgbatch.engine.host.surveyor import Surveyor


class Supply(NamedTuple):
    """These archives are on offer besides the repositories' own."""

    archives: tuple[SavedArchive, ...] = ()
    is_complete: bool = False
    """If this is true, the run can need no others, so no repository is read."""


class Policy:
    """A policy demands more of a run's batches than the audit does, as a lock or an undo must."""

    corrections = 3
    """After a violation, the solver is asked this often for another way."""
    sets_marks = True
    """If this is false, the caller sets the marks and holds itself."""
    fixes_versions = False
    """If this is true, a package that is not found means that the repositories have drifted."""
    pins: tuple[tuple[str, str], ...] = ()
    """The solver prefers these keys and versions."""
    checksums: tuple[str, ...] = ()
    """It prefers these files, where several repositories have one version."""
    all_streams = False
    """If this is true, it sees the builds that rpm modules would hide."""

    def supply(self) -> Supply:
        """This is called before each load of the metadata."""
        return Supply()

    def saved_download(self, request: Request, item: Item) -> str:
        """Returns a checked copy of the file at the item's URL, or an empty string."""
        return ""

    def constrain(self, request: Request) -> Request:
        """Returns the request to run in place of this one."""
        return request

    def violations(self, transaction: OpenTransaction, changeset: Changeset) -> dict[str, Failure]:
        """Maps each package that the solution must not move to the reason."""
        return {}

    def archive_faults(self) -> list[Fault]:
        """Returns what is wrong with the archives that have just been fetched."""
        return []

    def is_dispensable(self, key: str) -> bool:
        """Tells whether this package may be removed though it is essential or protected."""
        return False

    def finished(self, outcomes: Outcomes) -> Outcomes:
        """Returns what to add to the outcomes of requests that will not be tried again."""
        return {}


class Recorder:
    """A recorder hears of each change to the host's packages, as the history must."""

    number: int | None = None
    """This is the number of the run's record, once it has one."""

    @property
    def not_undoable(self) -> dict[str, Loss] | None:
        """Returns what an undo cannot bring back, or None if nothing has gone."""
        return None

    @property
    def undo_downloads(self) -> bool:
        """Tells whether an undo would have to get an old version from a repository."""
        return False

    def keep_outgoing(
        self, host: Host, surveyor: Surveyor, changeset: Changeset
    ) -> list[Fault] | None:
        """Returns what keeps the changeset from going ahead, or None if it must be solved again."""
        return []

    def before_commit(self, host: Host, changeset: Changeset) -> None:
        """This is called first, so that even a commit that is killed has a record."""

    def after_commit(self, host: Host, changeset: Changeset, number: int | None, log: str) -> None:
        """This is called with the transaction's number and the output of its scripts."""

    def after_batch(self, host: Host, surveyor: Surveyor) -> None:
        """This is called without the lock, once a batch has had all its transactions."""

    def before_marking(self, host: Host, keys: Sequence[str], *, automatic: bool) -> None:
        """This is called before the packages are marked as dependencies, or as wanted."""

    @contextmanager
    def holding(self, host: Host, holds: Mapping[str, bool]) -> Iterator[None]:
        """This surrounds the call that holds or releases the packages."""
        yield

    @contextmanager
    def setting_modules(self, host: Host, settings: Mapping[str, ModuleSetting]) -> Iterator[None]:
        """This surrounds the call that stores these settings."""
        yield

    @contextmanager
    def setting_groups(self, host: Host) -> Iterator[None]:
        """This surrounds the call that records or forgets groups."""
        yield

    def close(self) -> None:
        """This is called at the end of the run."""


class SourceKeeper:
    """A keeper keeps the host's repository files sound, while loads and scripts change things."""

    @property
    def simulated(self) -> Layout | None:
        """Returns the folders that stand in for the host's in a dry run, if there are any."""
        return None

    def renew_keys(self) -> bool:
        """This follows a refresh. It returns whether a key has changed, which calls for another."""
        return False

    def mend_pins(self, host: Host) -> bool:
        """This follows a load. It returns whether a pin has changed, which calls for another."""
        return False

    def watch(self, host: Host) -> None:
        """This comes before package scripts may run."""

    def review(self, host: Host) -> None:
        """This comes after them, once the lock is released."""
