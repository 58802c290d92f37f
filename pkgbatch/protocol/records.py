"""The engine, a provider and a worker pass these records to each other.

A package is known by its key: its name, with the manager's architecture suffix if it is foreign.
A version reads `[epoch:]version-release`, without a zero epoch.
"""

from pkgbatch.protocol.encoding import Record, field, record
from pkgbatch.protocol.secret import PUBLIC_VARIABLES, Secret

MYPY = False
if MYPY:
    from typing import Any, Dict, Literal, Mapping, Optional, Sequence, Tuple

    from pkgbatch.errors import Reason

    Constraint = Tuple[Tuple[str, str], ...]
    FaultKind = Literal[
        "failed", "clash", "gone", "transient", "untrusted", "script", "trigger", "drift", "unkept"
    ]

ONLY_IF_MISSING = 2**31
"""No metadata reaches this `max_age`."""
MAX_AGES = {"never": None, "if missing": ONLY_IF_MISSING, "always": 0}

ABANDONABLE = ("load", "fetch", "download", "download_builds", "verify_repository")
"""These operations wait for the network, and change no package. Any other runs to its end."""

BOOLEANS = {
    word: meaning
    for meaning, words in (("true", "true yes y on 1"), ("false", "false no n off 0"))
    for word in words.split()
}
"""Maps each way to answer a boolean debconf question, in lower case, to its meaning."""

OWN_MARK = "Written by pkgbatch"
"""Every file of a repository state has this. One without it is somebody else's."""


@record
class Want(Record):
    """A want is one item of a state, in a provider's terms."""

    kind = field()  # type: Literal["name", "file", "group", "url", "upgrade", "autoremove"]
    """A provider never sees `url`, and sees the last two only if it declares `maintenance`."""
    target = field()  # type: str
    """This is the name, the absolute path or the group, as typed. It is never an option.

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
    keeps_recommended = field(True)  # type: bool
    """If this is false, a weak dependency does not save a package from an autoremove."""
    reinstall = field(False)  # type: bool
    """If this is true, the file replaces another build of its version."""
    may_be_module = field(False)  # type: bool
    """If this is true, a module of this name comes before a group, as for dnf's `@NAME`."""

    @property
    def removes(self):
        # type: () -> bool
        return self.ensure in ("removed", "purged")


@record
class Entry(Record):
    """An entry describes one package in the database. The default one is absent."""

    versions = field(())  # type: Tuple[str, ...]
    """The oldest comes first. Only packages such as kernels have more than one."""
    condition = field("absent")  # type: Literal["installed", "broken", "residue", "absent"]
    """`broken` is partly installed; `residue` is removed but not purged."""
    held = field(False)  # type: bool
    loose = field(False)  # type: bool
    """If this is true, the package has a version lock that still lets the manager move it."""

    @property
    def present(self):
        # type: () -> bool
        return self.condition in ("installed", "broken")

    def same_as(self, other):
        # type: (Entry) -> bool
        """Compares two entries, apart from their holds."""
        return (self.versions, self.condition) == (other.versions, other.condition)


@record
class ModuleSetting(Record):
    """This is what the host has chosen for one rpm module. The default one chooses nothing."""

    stream = field("")  # type: str
    profiles = field(())  # type: Tuple[str, ...]
    disabled = field(False)  # type: bool

    @property
    def choice(self):
        # type: () -> str
        """Returns the enabled stream, `disabled`, or an empty string."""
        return "disabled" if self.disabled else self.stream


@record
class Stream(Record):
    """A stream is one series of an rpm module's packages, such as the 20 of `nodejs:20`."""

    module = field()  # type: str
    name = field()  # type: str
    active = field()  # type: bool
    """If this is true, its packages are on offer, and hide the others of their names."""
    requires = field({})  # type: Mapping[str, Sequence[str]]
    """Maps each module that it needs to the streams that will do. An empty list admits any."""
    profiles = field(())  # type: Sequence[str]

    def __str__(self):
        # type: () -> str
        return "%s:%s" % (self.module, self.name)


@record
class Database(Record):
    packages = field()  # type: Mapping[str, Entry]
    trouble = field("")  # type: str
    """This says what is wrong with the database, and what to run."""
    interrupted = field(False)  # type: bool
    """If this is true, `repair` must come before any other change."""
    modules = field({})  # type: Mapping[str, ModuleSetting]

    def entry(self, key):
        # type: (str) -> Entry
        return self.packages.get(key) or Entry()

    def module(self, name):
        # type: (str) -> ModuleSetting
        return self.modules.get(name) or ModuleSetting()


@record
class Update(Record):
    """An update is a newer version that the repositories have for an installed package."""

    key = field()  # type: str
    version = field()  # type: str
    """This is empty if another package replaces this one."""
    security = field(False)  # type: bool
    obstacle = field("")  # type: str
    """This says why it will be left out, as far as the provider can tell beforehand."""
    intended = field(False)  # type: bool
    """If this is true, the obstacle is somebody's wish, as a hold or an exclusion is."""


@record
class Standing(Record):
    """A standing says whether a want is met, and by which packages."""

    verdict = field()  # type: Literal["met", "unmet", "unsure", "unknown", "refused"]
    """Only metadata can decide `unsure`. Newer metadata may mend `unknown`, but not `refused`."""
    packages = field(())  # type: Sequence[str]
    """These are the real packages that the want stands for."""
    version = field("")  # type: str
    """For a file or `latest`, this is the one version that will do."""
    reason = field("")  # type: str
    """For `unknown` and `refused`, this is the message."""
    code = field(None)  # type: Optional[Reason]
    """This becomes the result's `reason`, in place of `not_found` or `error`."""
    note = field("")  # type: str
    """The operator should know this, though it is no failure."""
    unfit = field(None)  # type: Optional[Sequence[Tuple[str, str]]]
    """For a virtual name, these are the keys and versions of providers' builds that lack it."""
    updates = field(())  # type: Sequence[Update]
    """An upgrade lists all that is due, and `latest` the security fixes. The engine checks each."""
    advice = field("")  # type: str
    """For `unknown` and `refused`, this says what the operator can do, unless the message does."""


@record
class Layout(Record):
    """A layout names the folders of a manager's repository files. rpm has none for pins."""

    sources = field()  # type: str
    pins = field()  # type: str
    keys = field()  # type: str
    main = field("")  # type: str
    """This is apt's one source file outside the folder."""
    others = field(())  # type: Sequence[str]
    """An rpm manager also reads repositories from these folders."""
    logins = field("")  # type: str
    """apt keeps the passwords of its sources in this folder."""
    overrides = field(())  # type: Sequence[str]
    """dnf5 takes settings from these folders, in preference to a repository's own."""


@record
class PinCheck(Record):
    """This record has what apt's policy shows of a repository state's pin."""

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
    """A scope tells a provider how to load its metadata and settings for one transaction."""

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
    decompress = field(True)  # type: bool
    """If this is true, `fetch` may set idle cores to work on the archives."""
    modules = field({})  # type: Mapping[str, ModuleSetting]
    """These stand in for the host's own settings. No real commit may follow such a load."""
    all_streams = field(False)  # type: bool
    """If this is true, modules hide nothing."""
    saved = field(())  # type: Tuple[SavedArchive, ...]
    """These files are on offer too, and come before a repository's copy."""
    offline = field(False)  # type: bool
    """If this is true, no repository is read."""
    for_query = field(False)  # type: bool
    """If this is true, only `offers` will follow."""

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
    """This is the answer to one debconf question."""

    question = field()  # type: str
    type = field()  # type: Optional[str]
    value = field()  # type: Secret


@record
class Scripts(Record):
    """Package scripts run under these settings. An unfinished transaction stores them on disk."""

    env = field(())  # type: Sequence[Tuple[str, Secret]]
    start_services = field(True)  # type: bool
    answers = field(())  # type: Sequence[Answer]
    withheld = field(())  # type: Sequence[str]
    """The run has read secrets from these variables, so scripts do not inherit them."""

    @property
    def variables(self):
        # type: () -> Dict[str, Optional[str]]
        """Returns how the scripts' environment differs from the worker's. None unsets."""
        given = {name: value.reveal() for name, value in self.env}
        return {name: given.get(name) for name in set(given).union(self.withheld)}

    @property
    def secrets(self):
        # type: () -> Sequence[Secret]
        """Returns what to mask, as far as that is known without the questions' templates."""
        passwords = [answer.value for answer in self.answers if answer.type == "password"]
        return passwords + [value for name, value in self.env if name not in PUBLIC_VARIABLES]


@record
class Judgement(Record):
    """A judgement is what the host says of some debconf answers."""

    standings = field()  # type: Sequence[Standing]
    """Each has the packages that ask one question. If an answer is wrong, only those are listed.

    `unmet` is a fit answer that they lack. `unknown` is a question that no package asks, and
    `unsure` is one that may be in an archive which is not at hand.
    """
    passwords = field(())  # type: Sequence[str]
    """The answers to these questions are secret."""


@record
class Fault(Record):
    kind = field()  # type: FaultKind
    """A `clash` means that the packages cannot coexist.

    `gone` earns a refresh, and `transient` a retry. `trigger` means that the packages are in place,
    but the manager failed for a script that came after.
    """
    packages = field()  # type: Sequence[str]
    """This is empty if no package is to blame."""
    message = field()  # type: str
    repository = field("")  # type: str
    """This names the repository that could not be read, if the fault belongs to one."""


@record
class Metadata(Record):
    refreshed = field()  # type: bool
    faults = field(())  # type: Sequence[Fault]
    """These tell of the repositories that could not be read. The others are usable."""
    missing = field(())  # type: Sequence[str]
    """These repositories have no metadata here at all, not even old."""
    required = field(())  # type: Sequence[str]
    """The host's settings do not allow these missing ones to be skipped."""
    aliases = field({})  # type: Mapping[str, Sequence[str]]
    """Maps an unreadable repository to the other names that it goes by, the handiest first."""


@record
class Solution(Record):
    outcome = field()  # type: Mapping[str, Entry]
    """Maps each package that would change to the entry that it would end with."""
    targets = field()  # type: Sequence[Sequence[str]]
    """Each want has its own packages here, in the order of the wants."""
    requires = field()  # type: Mapping[str, Sequence[str]]
    """Maps a changing package to the changing ones that it cannot do without."""
    attracts = field()  # type: Mapping[str, Sequence[str]]
    """Maps a package to all else that it moves: weak dependencies, rivals and dependants."""
    protected = field(())  # type: Sequence[str]
    """These changing packages must never be removed."""
    permitted = field(())  # type: Sequence[str]
    """The host's own rules let these change, as they are replaced or stay within a range lock."""
    notes = field({})  # type: Mapping[str, str]
    """Maps a package to a note for the states that ask for it."""
    modules = field({})  # type: Mapping[str, ModuleSetting]
    """Maps each module that would change to the setting that it would end with."""
    modular = field({})  # type: Mapping[str, Sequence[str]]
    """Maps each of those modules to the names of its packages."""


@record
class Commit(Record):
    started = field()  # type: bool
    """This is false if the manager gave up before it touched anything."""
    faults = field(())  # type: Sequence[Fault]


@record
class Build(Record):
    """A build is one version of a package, as a repository or a file offers it."""

    key = field()  # type: str
    version = field()  # type: str
    architecture = field()  # type: str
    repository = field("")  # type: str
    checksum = field("")  # type: str
    """It reads `sha256:...`. It is empty, like the repository, if none offers this version."""
    needs = field(())  # type: Sequence[str]
    """The build depends on these keys, or recommends them."""


@record
class SavedArchive(Record):
    """This is a package file on the host, which only the run's own user can change."""

    build = field()  # type: Build
    """It has the file's checksum, and the repository whose rules on signatures apply."""
    path = field()  # type: str
    trusted = field(False)  # type: bool
    """If this is true, the file has never left the host, so its signature is not asked for."""


@record
class Downloads(Record):
    """A build that no repository offers is in neither list."""

    archives = field()  # type: Sequence[SavedArchive]
    faults = field()  # type: Sequence[Fault]


@record
class Size(Record):
    """These bytes are what it costs to move one package."""

    download = field()  # type: int
    """This is 0 if its archive is at hand."""
    disk = field()  # type: int
    """This is negative if space is freed."""


@record
class Offer(Record):
    """An offer is what the repositories have for one package."""

    key = field()  # type: str
    candidate = field("")  # type: str
    """An upgrade or an install would aim for this version. It may be the installed one."""
    repository = field("")  # type: str
    """This has the candidate. It is empty if none has, and otherwise a value for `from_repo`."""
    is_upgrade = field(False)  # type: bool
    security = field(False)  # type: bool
    usual = field("")  # type: str
    """A host without the package would get this version."""
    replaces = field(())  # type: Sequence[str]
    """The candidate would take the place of these installed packages."""
    providers = field(())  # type: Sequence[str]
    """No package has this name, but these provide it."""


@record
class Offers(Record):
    offers = field()  # type: Sequence[Offer]
    dated = field()  # type: Optional[float]
    """The newest metadata is from this time, in seconds since 1970. It is None without any."""


@record
class Transcript(Record):
    """A transcript has what a commit printed, and the files that it set aside."""

    output = field("")  # type: str
    """This is the end of what the package scripts printed."""
    set_aside = field({})  # type: Mapping[str, Sequence[str]]
    """Maps a package to the new configuration files that were put beside edited ones."""


# The rest passes only between the built-in provider and its workers.


@record
class Folders(Record):
    """These folders are private to a session, and are removed with it."""

    scratch = field()  # type: str
    downloads = field()  # type: str
    """This one is apart, because apt lends it to its unprivileged download user."""
    jobs = field()  # type: str
    """While a background job lives, it locks a file here that is named by its process group."""


@record
class Call(Record):
    """A worker answers a call with any `ProgressUpdate`s, and then a `Reply` or an `Error`."""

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
    advice = field("")  # type: str
