"""What the engine and a provider tell each other.

A package is known by its key: its name, with the manager's architecture suffix if it is foreign.
A version reads `[epoch:]version-release`, without a zero epoch.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from pkgbatch.errors import Reason
from pkgbatch.plan.constraints import Constraint


class Want(NamedTuple):
    """One item of a state."""

    kind: Literal["name", "file", "group"]
    target: str
    """The name, the absolute path or the group, as typed: never an option or syntax.

    A provider may give a name its native meaning, such as a pattern's.
    """
    ensure: Literal["installed", "latest", "removed", "purged"] = "installed"
    constraint: Constraint = ()
    arch: str | None = None
    from_repo: str | None = None
    hold: bool | None = None

    @property
    def removes(self) -> bool:
        return self.ensure in ("removed", "purged")


class Entry(NamedTuple):
    """One package in the database. The default is one that is not there."""

    versions: tuple[str, ...] = ()
    """Oldest first; more than one only for packages such as kernels."""
    condition: Literal["installed", "broken", "residue", "absent"] = "absent"
    """`broken` is partly installed; `residue` is removed but not purged."""
    held: bool = False

    @property
    def present(self) -> bool:
        return self.condition in ("installed", "broken")

    def same_as(self, other: Entry) -> bool:
        """Holds aside."""
        return (self.versions, self.condition) == (other.versions, other.condition)


class Database(NamedTuple):
    packages: Mapping[str, Entry]
    trouble: str = ""
    """What is wrong with the database, and what to run."""
    interrupted: bool = False
    """Whether `repair` must come before any other change."""

    def entry(self, key: str) -> Entry:
        return self.packages.get(key) or Entry()


class Standing(NamedTuple):
    """Whether a want is met."""

    verdict: Literal["met", "unmet", "unsure", "unknown", "refused"]
    """`unsure`: only metadata can tell. `unknown`: newer metadata might help. `refused`: no."""
    packages: Sequence[str] = ()
    """The real packages that the want stands for."""
    version: str = ""
    """For a file or `latest`, the one version that will do."""
    reason: str = ""
    """For `unknown` and `refused`, the message."""
    code: Reason | None = None
    """And the result's `reason`, if it is not simply `not_found` or `error`."""
    note: str = ""
    """What the operator should know about it, though it is no failure."""
    unfit: Sequence[Sequence[str]] | None = None
    """For a virtual name, the key and version of each build of its providers that lacks it."""


class Scope(NamedTuple):
    """What holds for a whole transaction."""

    recommends: bool | None
    from_repo: str | None
    max_age: int | None
    """Refresh metadata that is missing or at least this many seconds old. None: never."""
    dry_run: bool
    """Write nothing that outlasts the run, and assume no privileges."""


class Fault(NamedTuple):
    kind: Literal["failed", "clash", "gone", "transient", "untrusted", "script", "trigger"]
    """`clash`: the packages cannot coexist. `gone` earns a refresh, `transient` a retry.
    `trigger`: the packages are in place, but another's script that they set off failed."""
    packages: Sequence[str]
    """Empty if no package is to blame."""
    message: str


class Metadata(NamedTuple):
    refreshed: bool
    faults: Sequence[Fault] = ()
    """Repositories that could not be read; the others are usable."""
    missing: Sequence[str] = ()
    """The repositories of which there is no metadata at all, not even old."""
    required: Sequence[str] = ()
    """The unreadable ones that the host says must not be skipped."""


class Solution(NamedTuple):
    outcome: Mapping[str, Entry]
    """Each package that would change, as it would end."""
    targets: Sequence[Sequence[str]]
    """For each want, its own packages."""
    requires: Mapping[str, Sequence[str]]
    """Among the changing packages, those that each cannot do without."""
    attracts: Mapping[str, Sequence[str]]
    """Those that change because of it in any other way: weak dependencies, rivals, dependants."""
    protected: Sequence[str] = ()
    """Changing packages that must never be removed."""
    permitted: Sequence[str] = ()
    """Those that the host's own rules let change: replaced ones, and moves within a range lock."""
    notes: Mapping[str, str] = {}
    """By package, for the states that ask for it."""


class Commit(NamedTuple):
    started: bool
    """False if the manager gave up before it touched anything."""
    faults: Sequence[Fault] = ()
