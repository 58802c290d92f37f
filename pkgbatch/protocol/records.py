"""What the engine, a provider and a worker tell each other. Both sides import this module.

A package is known by its key: its name, with the manager's architecture suffix if it is foreign.
A version reads `[epoch:]version-release`, without a zero epoch.
"""

from __future__ import absolute_import

from pkgbatch.protocol.encoding import Record, field, record
from pkgbatch.protocol.secret import PUBLIC_VARIABLES, Secret

MYPY = False
if MYPY:
    from typing import Any, Dict, Literal, Mapping, Optional, Sequence, Tuple

    from pkgbatch.errors import Reason

    Constraint = Tuple[Tuple[str, str], ...]
    FaultKind = Literal[
        "failed", "clash", "gone", "transient", "untrusted", "script", "trigger", "drift"
    ]

ONLY_IF_MISSING = 2**31
"""A `max_age` that no metadata reaches."""

ABANDONABLE = ("load", "fetch", "download", "verify_repository")
"""These operations wait for the network, and change no package. Any other runs to its end."""

BOOLEANS = {
    word: meaning
    for meaning, words in (("true", "true yes y on 1"), ("false", "false no n off 0"))
    for word in words.split()
}
"""The ways to answer a debconf question of the type boolean, in lower case."""

OWN_MARK = "Written by pkgbatch"
"""Every file of a repository state has this. One without it is somebody else's."""


@record
class Want(Record):
    """One item of a state."""

    kind = field()  # type: Literal["name", "file", "group", "url", "upgrade", "autoremove"]
    """A provider never sees `url`, and sees the last two only if it declares `maintenance`."""
    target = field()  # type: str
    """The name, the absolute path or the group, as typed: never an option or syntax.

    A provider may give a name its native meaning, such as a pattern's.
    """
    ensure = field("installed")  # type: Literal["installed", "latest", "removed", "purged"]
    constraint = field(())  # type: Constraint
    arch = field(None)  # type: Optional[str]
    from_repo = field(None)  # type: Optional[str]
    hold = field(None)  # type: Optional[bool]
    keeps_mark = field(False)  # type: bool
    """If this is true, a package that is marked as a dependency stays so, though it moves."""
    may_remove = field(False)  # type: bool
    """If this is true, an upgrade may remove packages."""
    left_alone = field(())  # type: Tuple[Tuple[str, str], ...]
    """An upgrade or an autoremove leaves these patterns alone. Each comes with the reason."""
    excluded = field(())  # type: Tuple[str, ...]
    """An upgrade does not newly install these patterns either."""
    reinstall = field(False)  # type: bool
    """If this is true, the file replaces another build of its version."""

    @property
    def removes(self):
        # type: () -> bool
        return self.ensure in ("removed", "purged")


@record
class Entry(Record):
    """One package in the database. The default is one that is not there."""

    versions = field(())  # type: Tuple[str, ...]
    """Oldest first; more than one only for packages such as kernels."""
    condition = field("absent")  # type: Literal["installed", "broken", "residue", "absent"]
    """`broken` is partly installed; `residue` is removed but not purged."""
    held = field(False)  # type: bool
    loose = field(False)  # type: bool
    """Its lock is on one version, and yet lets the manager move it, as one on another does."""

    @property
    def present(self):
        # type: () -> bool
        return self.condition in ("installed", "broken")

    def same_as(self, other):
        # type: (Entry) -> bool
        """Holds aside."""
        return (self.versions, self.condition) == (other.versions, other.condition)


@record
class Database(Record):
    packages = field()  # type: Mapping[str, Entry]
    trouble = field("")  # type: str
    """What is wrong with the database, and what to run."""
    interrupted = field(False)  # type: bool
    """Whether `repair` must come before any other change."""

    def entry(self, key):
        # type: (str) -> Entry
        return self.packages.get(key) or Entry()


@record
class Update(Record):
    """A newer version that the repositories have for an installed package."""

    key = field()  # type: str
    version = field()  # type: str
    """Empty if another package replaces this one."""
    security = field(False)  # type: bool
    obstacle = field("")  # type: str
    """Why it will be left out, as far as the provider can tell beforehand."""
    intended = field(False)  # type: bool
    """Whether the obstacle is somebody's wish, as a hold or an exclusion is."""


@record
class Standing(Record):
    """Whether a want is met."""

    verdict = field()  # type: Literal["met", "unmet", "unsure", "unknown", "refused"]
    """`unsure`: only metadata can tell. `unknown`: newer metadata might help. `refused`: no."""
    packages = field(())  # type: Sequence[str]
    """The real packages that the want stands for."""
    version = field("")  # type: str
    """For a file or `latest`, the one version that will do."""
    reason = field("")  # type: str
    """For `unknown` and `refused`, the message."""
    code = field(None)  # type: Optional[Reason]
    """And the result's `reason`, if it is not simply `not_found` or `error`."""
    note = field("")  # type: str
    """What the operator should know about it, though it is no failure."""
    unfit = field(None)  # type: Optional[Sequence[Tuple[str, str]]]
    """For a virtual name, the key and version of each build of its providers that lacks it."""
    updates = field(())  # type: Sequence[Update]
    """For an upgrade, all that is due; for `latest`, the security fixes. The engine looks in the
    database for each one afterwards."""


@record
class Layout(Record):
    """The folders of a manager's repository files. rpm has none for pins."""

    sources = field()  # type: str
    pins = field()  # type: str
    keys = field()  # type: str
    main = field("")  # type: str
    """This is apt's one source file outside the folder."""
    others = field(())  # type: Sequence[str]
    """An rpm manager also reads repositories from these folders."""
    logins = field("")  # type: str
    """apt keeps the passwords of its sources in this folder."""


@record
class PinCheck(Record):
    """What apt's policy shows of a repository state's pin."""

    selectors = field()  # type: Sequence[str]
    """These `Pin` values select its source and no other. They are the given ones if those do."""
    collision = field()  # type: str
    """If there are no such values, this names the source that is in the way."""
    priorities = field()  # type: Sequence[int]
    """The host's settings give these to the source. There are none until it has been read."""


@record
class Options(Record):
    """These keys of a state hold for its whole transaction, so they decide who may share it.

    Each field has the name and the default of a key of `PackageState`.
    """

    recommends = field(None)  # type: Optional[bool]
    from_repo = field(None)  # type: Optional[str]
    env = field(())  # type: Tuple[Tuple[str, Secret], ...]
    start_services = field(True)  # type: bool
    allow_excluded = field(False)  # type: bool


@record
class Scope(Record):
    """Tells a provider how to load its metadata and settings for one transaction."""

    options = field(Options())  # type: Options
    max_age = field(None)  # type: Optional[int]
    """0 refreshes all metadata, `ONLY_IF_MISSING` fetches what is missing, and None nothing."""
    dry_run = field(False)  # type: bool
    """In a dry run the provider writes nothing that outlasts the run, and needs no privileges."""
    sources = field(None)  # type: Optional[Layout]
    """In a dry run, these folders stand in for the host's repository files."""
    pins = field(())  # type: Tuple[Tuple[str, str], ...]
    """The solver prefers these keys and versions to all others, if they can be had."""
    checksums = field(())  # type: Tuple[str, ...]
    """It prefers these files, where several repositories have a pinned version."""
    best = field(False)  # type: bool
    """This acts as dnf's `--best`."""

    @property
    def recommends(self):
        # type: () -> Optional[bool]
        return self.options.recommends

    @property
    def from_repo(self):
        # type: () -> Optional[str]
        return self.options.from_repo

    @property
    def refresh(self):
        # type: () -> Literal["never", "always", "if missing"]
        """Returns `max_age` in words."""
        if self.max_age is None:
            return "never"
        return "if missing" if self.max_age == ONLY_IF_MISSING else "always"


@record
class Answer(Record):
    """To a debconf question."""

    question = field()  # type: str
    type = field()  # type: Optional[str]
    value = field()  # type: Secret


@record
class Scripts(Record):
    """What package scripts run under."""

    env = field(())  # type: Sequence[Tuple[str, Secret]]
    start_services = field(True)  # type: bool
    answers = field(())  # type: Sequence[Answer]
    withheld = field(())  # type: Sequence[str]
    """The variables from which the run has read secrets. Scripts do not inherit them."""

    @property
    def variables(self):
        # type: () -> Dict[str, Optional[str]]
        """How the scripts' environment differs from the worker's. None stands for unset."""
        given = {name: value.reveal() for name, value in self.env}
        return {name: given.get(name) for name in set(given).union(self.withheld)}

    @property
    def secrets(self):
        # type: () -> Sequence[Secret]
        """What to mask, as far as it is known without the questions' templates."""
        passwords = [answer.value for answer in self.answers if answer.type == "password"]
        return passwords + [value for name, value in self.env if name not in PUBLIC_VARIABLES]


@record
class Judgement(Record):
    """What the host says of some debconf answers."""

    standings = field()  # type: Sequence[Standing]
    """Each has the packages that ask one question. If an answer is wrong, only those are listed.

    `unmet` is a fit answer that they lack. `unknown` is a question that no package asks, and
    `unsure` is one that may be in an archive which is not at hand.
    """
    passwords = field(())  # type: Sequence[str]
    """The questions whose answers are secret."""


@record
class Fault(Record):
    kind = field()  # type: FaultKind
    """`clash`: the packages cannot coexist. `gone` earns a refresh, `transient` a retry.
    `trigger`: the packages are in place, but the manager failed for a script that came after."""
    packages = field()  # type: Sequence[str]
    """Empty if no package is to blame."""
    message = field()  # type: str
    repository = field("")  # type: str
    """The repository that could not be read, if the fault is known to belong to one."""


@record
class Metadata(Record):
    refreshed = field()  # type: bool
    faults = field(())  # type: Sequence[Fault]
    """Repositories that could not be read; the others are usable."""
    missing = field(())  # type: Sequence[str]
    """The repositories of which there is no metadata at all, not even old."""
    required = field(())  # type: Sequence[str]
    """The missing ones that the host's settings do not allow to be skipped."""
    aliases = field({})  # type: Mapping[str, Sequence[str]]
    """Maps an unreadable repository to the other names that it goes by, the handiest first."""


@record
class Solution(Record):
    outcome = field()  # type: Mapping[str, Entry]
    """Each package that would change, as it would end."""
    targets = field()  # type: Sequence[Sequence[str]]
    """For each want, its own packages."""
    requires = field()  # type: Mapping[str, Sequence[str]]
    """Among the changing packages, those that each cannot do without."""
    attracts = field()  # type: Mapping[str, Sequence[str]]
    """Those that change because of it in any other way: weak dependencies, rivals, dependants."""
    protected = field(())  # type: Sequence[str]
    """Changing packages that must never be removed."""
    permitted = field(())  # type: Sequence[str]
    """Those that the host's own rules let change: replaced ones, and moves within a range lock."""
    notes = field({})  # type: Mapping[str, str]
    """By package, for the states that ask for it."""


@record
class Commit(Record):
    started = field()  # type: bool
    """False if the manager gave up before it touched anything."""
    faults = field(())  # type: Sequence[Fault]


@record
class Build(Record):
    """One version of a package, as a repository or a file offers it."""

    key = field()  # type: str
    version = field()  # type: str
    architecture = field()  # type: str
    repository = field("")  # type: str
    checksum = field("")  # type: str
    """As `sha256:...`. Empty, like the repository, if none offers this version."""
    needs = field(())  # type: Sequence[str]
    """The keys that it depends on or recommends."""


@record
class Transcript(Record):
    """Of a commit."""

    output = field("")  # type: str
    """The end of what the package scripts printed."""
    set_aside = field({})  # type: Mapping[str, Sequence[str]]
    """By package, the new configuration files that were put beside edited ones."""


# The rest passes only between the built-in provider and its workers.


@record
class Folders(Record):
    """Private to a session, and removed with it."""

    scratch = field()  # type: str
    downloads = field()  # type: str
    """Apart, because apt lends it to its unprivileged download user."""


@record
class Call(Record):
    """Calls a worker's method. It answers with `ProgressUpdate`s, and a `Reply` or an `Error`."""

    operation = field()  # type: str
    arguments = field()  # type: Dict[str, Any]
    secrets = field(())  # type: Sequence[Secret]
    """From now on, the worker masks these too."""


@record
class ProgressUpdate(Record):
    phase = field()  # type: str
    package = field()  # type: str
    fraction = field()  # type: float


@record
class Reply(Record):
    result = field()  # type: Any


@record
class Error(Record):
    kind = field()  # type: Literal["failed", "locked", "unsolvable", "bindings"]
    message = field()  # type: str
    reason = field("error")  # type: Reason
    packages = field(())  # type: Sequence[str]
