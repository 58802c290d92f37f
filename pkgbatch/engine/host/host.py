"""`Host` reads and changes the host's packages. It alone knows the order of a provider's calls."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from pkgbatch.engine.context import Context
from pkgbatch.engine.hooks import Recorder, SourceKeeper
from pkgbatch.engine.host.dry_run import DryRunProvider
from pkgbatch.engine.host.waiting import LockBudget
from pkgbatch.engine.values import (
    Changeset,
    Outcome,
    Outcomes,
    Request,
    all_wants,
    by_item,
    scripts_of,
)
from pkgbatch.errors import StartError
from pkgbatch.plan.constraints import Constraint
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.records import (
    Build,
    Commit,
    Database,
    Fault,
    Judgement,
    Metadata,
    ModuleSetting,
    Scope,
    Scripts,
    Size,
    Solution,
    Standing,
    Transcript,
    Want,
)
from pkgbatch.providers import lookup
from pkgbatch.providers.interface import KEYS_OF_ABILITY, Ability, Provider, ProviderError
from pkgbatch.providers.lookup import PackageTable
from pkgbatch.report import Change

_ORPHAN_SECONDS = 10


class Host:
    def __init__(
        self, provider: Provider, context: Context, recorder: Recorder, sources: SourceKeeper
    ) -> None:
        self.context = context
        self.family = provider.family
        self.trouble = ""
        """This says what was wrong with the package database when it was last read."""
        self.reboot_required = False
        self.has_replaced = False
        """If this is true, a commit was to replace or remove a package."""
        self.wait_for_lock = LockBudget(context).wait_for_lock
        self.admits = provider.admits
        self.recommends = provider.recommends
        self.recorder = recorder
        self._sources = sources
        self._real = provider
        self._provider = DryRunProvider(provider, context) if context.dry_run else provider
        self._database: Database | None = None
        self._has_started = False

    def start_reading(self) -> None:
        """Starts the provider for questions alone, which need no root. Raises `StartError`."""
        if not self._has_started:
            self._real.start(self.context)
            self._has_started = True

    def start(self) -> dict[str, Change]:
        """Starts the provider, and returns what installing its bindings changed."""
        context = self.context
        try:
            if not self.can("set_up"):
                self.start_reading()
                return {}
            changes = self.wait_for_lock(
                lambda: self._real.set_up(
                    context, context.notify, dry_run=context.dry_run, bootstrap=context.bootstrap
                )
            )
        except ProviderError as error:
            raise StartError(str(error)) from None
        self._has_started = True
        return {key: Change(old=old, new=new) for key, (old, new) in changes.items()}

    def can(self, ability: Ability) -> bool:
        return ability in self._real.abilities

    def require(self, ability: Ability, purpose: str = "") -> Provider:
        """Returns the provider if it has the ability. Every missing ability is refused here."""
        if not self.can(ability):
            message = f"the provider {self._real.name} does not support {purpose or ability}"
            raise ProviderError(message).because("unsupported")
        return self._real

    def require_from_start(self, ability: Ability, purpose: str = "") -> Provider:
        """Acts as `require` for what the whole run needs, and so raises `StartError`."""
        try:
            return self.require(ability, purpose)
        except ProviderError as error:
            raise StartError(str(error)) from None

    def require_keys(self, state: PackageState) -> None:
        """Refuses a state that sets a key which the provider would silently ignore."""
        for ability, keys in KEYS_OF_ABILITY.items():
            if not self.can(ability) and (used := next(filter(state.sets, keys), None)):
                self.require(ability, used)

    def disjoint(self, one: Constraint, other: Constraint) -> bool:
        """Tells whether two ranges of versions exclude each other."""
        return not self._real.overlap(one, other)

    def is_older(self, one: str, other: str) -> bool:
        """Compares two exact versions. In a constraint, a missing epoch would match any."""
        bound = f"0:{other}" if ":" in one and ":" not in other else other
        return self.admits((("<", bound),), one)

    @property
    def database(self) -> Database:
        return self.reread() if self._database is None else self._database

    def reread(self) -> Database:
        self._database = self._provider.installed()
        self.trouble = self._database.trouble
        if self.can("maintenance"):
            self.reboot_required = self._real.reboot_required()
        return self._database

    def forget_database(self) -> None:
        self._database = None

    @property
    def needs_repair(self) -> bool:
        """This is false in a dry run, whose solver counts on the pending work being finished."""
        return self.database.interrupted and not self.context.dry_run

    def inspect(self, requests: Sequence[Request]) -> Outcomes:
        """Judges the requests by the database alone."""
        if self._database is None:
            self.reread()
        return _outcomes(requests, self._provider.inspect(all_wants(requests)))

    def inspect_want(self, want: Want) -> Standing:
        return self._provider.inspect([want])[0]

    def has_reinstalled(self, want: Want) -> bool:
        """Tells whether the want's file has replaced another build of its version."""
        return self.context.dry_run or self.inspect_want(want).verdict == "met"

    def load(self, requests: Sequence[Request], scope: Scope) -> Metadata:
        scope = scope._replace(dry_run=self.context.dry_run)
        return self.wait_for_lock(lambda: self._provider.load(all_wants(requests), scope))

    def look_up(
        self, names: Sequence[str] | None, scope: Scope, *, upgradable: bool
    ) -> PackageTable:
        self.require("queries")
        ignored = self.context.ignore_repositories
        with self.reading():
            return lookup.look_up(self._provider, names, scope, ignored, upgradable=upgradable)

    def load_and_prefetch(self, wants: Sequence[Want], scope: Scope) -> None:
        self._real.load_and_prefetch(wants, scope)

    def survey(self, requests: Sequence[Request]) -> Outcomes:
        """Judges the requests by the metadata of the last `load`."""
        return _outcomes(requests, self._provider.survey(all_wants(requests)))

    def unsolvable_alone(self, requests: Sequence[Request]) -> dict[Request, str]:
        """Maps each request that the provider knows to fail in any company to the cause."""
        causes = {}
        if self.can("blame"):
            with suppress(ProviderError):
                causes = by_item(requests, self._real.unsolvable_alone(all_wants(requests)))
        texts = {request: "; ".join(filter(None, own.values())) for request, own in causes.items()}
        return {request: text for request, text in texts.items() if text}

    def marked_automatic(self, packages: Sequence[str]) -> set[str]:
        """Returns those that are marked as dependencies, or raises if the marks cannot be read."""
        return set(self._provider.automatic(packages)) if packages else set()

    def automatic(self, packages: Sequence[str]) -> list[str]:
        """Acts as `marked_automatic`, but unreadable marks fail the run, and no one state."""
        try:
            return sorted(self.marked_automatic(packages))
        except ProviderError as error:
            self.context.fail(f"cannot read which packages are marked as wanted: {error}")
            return []

    def mark(self, wanted: Sequence[str], holds: Mapping[str, bool]) -> None:
        """Marks packages as wanted, and holds (true) or releases (false) others."""
        hold = [key for key, held in holds.items() if held]
        self.release()
        with self.transaction(), self.recorder.holding(self, holds):
            self.recorder.before_marking(self, wanted, automatic=False)
            self._provider.mark(wanted, hold, [key for key in holds if key not in hold])

    def mark_automatic(self, packages: Sequence[str]) -> None:
        self.require("maintenance", "mark")
        self.release()
        with self.transaction():
            self.recorder.before_marking(self, packages, automatic=True)
            self._provider.mark_automatic(packages)

    def version_locks(self, packages: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return self._real.version_locks(packages) if packages else {}

    def groups(self) -> set[str]:
        return set(self._real.groups()) if self.can("groups") else set()

    def restarts(self) -> list[str] | None:
        found = self._real.restarts(replaced=self.has_replaced, dry_run=self.context.dry_run)
        if found and found.unread:
            message = (
                f"more may need a restart: {found.unread} of the processes cannot be looked at"
            )
            self.context.warn(message, harmless=True)
        return found.names if found else None

    def clean(self) -> None:
        provider = self.require("cleaning")
        if not self.context.dry_run:
            with self.reading():
                self.release()
                self.wait_for_lock(provider.clean)

    def judge_answers(
        self, scripts: Scripts, packages: Sequence[str], *, incoming: bool = False
    ) -> Judgement:
        """With `incoming`, the packages that have just been fetched count as installed."""
        return self.require("debconf").judge_answers(
            self._withholding(scripts), packages, incoming=incoming, dry_run=self.context.dry_run
        )

    def give_answers(self, scripts: Scripts, packages: Sequence[str]) -> Judgement:
        with self.transaction():
            self.prepare_scripts(scripts)
            return self.require("debconf").give_answers(packages)

    def prepare_scripts(self, scripts: Scripts) -> None:
        scripts = self._withholding(scripts)
        if scripts != Scripts() and self.can("scripts"):
            self._provider.prepare_scripts(scripts)

    def _withholding(self, scripts: Scripts) -> Scripts:
        return scripts._replace(withheld=tuple(sorted(self.context.withheld)))

    @contextmanager
    def reading(self, *, more: bool = False) -> Iterator[None]:
        """This surrounds whatever loads metadata, since on yum even that takes a lock."""
        try:
            yield
        finally:
            self.release(more=more)

    @contextmanager
    def transaction(self, *, more: bool = False) -> Iterator[OpenTransaction]:
        """Keeps other package managers out. `more` says that further states may follow."""
        try:
            with self.reading(more=more):
                self.wait_for_lock(self._provider.lock)
                self._database = None
                self._sources.watch(self)
                yield OpenTransaction(self, self._provider, more=more)
        finally:
            self._sources.review(self)

    def release(self, *, more: bool = False) -> None:
        """Unlocks, and forgets what was read of the host."""
        self._database = None
        with suppress(ProviderError):  # The next state that needs the provider will say why.
            try:
                if more:
                    self._provider.expect_more()
            finally:
                self._provider.release()


class OpenTransaction:
    """These calls are allowed only under the lock. The metadata must be loaded before `solve`."""

    def __init__(self, host: Host, provider: Provider | DryRunProvider, *, more: bool) -> None:
        self.host = host
        self.recorder = host.recorder
        self.repair = provider.repair
        self.set_version_locks = provider.set_version_locks
        self._provider = provider
        self._prepares_early = more and not host.context.dry_run
        """If this is true, the provider gets ready for the next batch during the commit."""
        self._solved: Solution | None = None

    def solve(
        self,
        requests: Sequence[Request],
        keep: Sequence[str] = (),
        implied: Collection[Want] = (),
    ) -> Changeset:
        self._solved = None
        wants = all_wants(requests)
        solution = self._provider.solve([w for w in wants if w not in implied], list(keep))
        replies = iter(solution.targets)
        targets = [() if want in implied else next(replies) for want in wants]
        self._solved = solution
        return Changeset(solution, by_item(requests, targets), keep, implied)

    def incoming(self, changeset: Changeset) -> list[Build]:
        self._select(changeset)
        return self.host.require("locks").incoming()

    def archives(self, changeset: Changeset) -> Mapping[str, Sequence[str]]:
        """Maps each package to its files at hand. A provider that cannot name them has none."""
        self._select(changeset)
        return self.host.require("locks").archives() if self.host.can("locks") else {}

    def decompressed(self, packages: Sequence[str]) -> Mapping[str, str]:
        """Returns copies of fetched archives, so that reading and installing decompress once."""
        if not self.host.can("decompression"):
            return {}
        return self.host.require("decompression").decompressed(packages)

    def still_to_download(self, changeset: Changeset) -> Mapping[str, int]:
        self._select(changeset)
        return self._provider.still_to_download()

    def size(self, changeset: Changeset) -> Size | None:
        """Returns what a dry run's transaction would cost, if the provider can tell."""
        if not (self.host.context.dry_run and self.host.can("sizes")):
            return None
        self._select(changeset)
        sizes = self.host.require("sizes").sizes()
        own = [sizes[key] for key in changeset.solution.outcome if key in sizes]
        return Size(sum(size.download for size in own), sum(size.disk for size in own))

    def fetch(self, changeset: Changeset) -> list[Fault]:
        self._select(changeset)
        return self.host.wait_for_lock(self._provider.fetch)

    def commit(self, changeset: Changeset, upcoming: Sequence[Want]) -> Commit:
        """Commits, and meanwhile gets ready for what follows and downloads the `upcoming` wants."""
        self._select(changeset)
        if upcoming:
            self._provider.prefetch([*all_wants(changeset.targets), *upcoming])
        # An upgrade or a removal may be of the package manager itself.
        replaces = any(self.host.database.entry(key).present for key in changeset.solution.outcome)
        self.host.has_replaced |= replaces
        if self._prepares_early and not replaces:
            self._provider.expect_more()
        self.host.prepare_scripts(scripts_of(list(changeset.targets)))
        return self._provider.commit()

    def set_modules(self, settings: Mapping[str, ModuleSetting]) -> None:
        """Stores the settings, and reads them back."""
        with self.recorder.setting_modules(self.host, settings):
            try:
                self._provider.set_modules(settings)
            finally:
                stored = self.host.reread()
        if lost := [name for name, setting in settings.items() if stored.module(name) != setting]:
            raise ProviderError(f"the package manager did not record the module {lost[0]}")

    def set_groups(self, recorded: Mapping[str, bool], packages: Sequence[str]) -> None:
        with self.recorder.setting_groups(self.host):
            self._provider.set_groups(recorded, packages)

    def transcript(self) -> Transcript:
        if self.host.can("transcripts"):
            with suppress(ProviderError):
                return self._provider.transcript()
        return Transcript()

    def salvage(
        self, new: Sequence[str], unwanted: Sequence[str], untouched: Sequence[str] = ()
    ) -> list[str]:
        if self.host.can("partial_salvage"):
            return self._provider.salvage(new, unwanted, untouched)
        return self._provider.salvage(new, unwanted)

    def wait_for_orphans(self) -> None:
        """Waits after a crash, since the manager's own children may still be at work."""
        self.host.release()
        with suppress(ProviderError):
            self.host.wait_for_lock(self._provider.lock, _ORPHAN_SECONDS)

    def _select(self, changeset: Changeset) -> None:
        """Solves again if need be, since a provider acts on its last solution."""
        if changeset.solution is not self._solved:
            again = self.solve(list(changeset.targets), changeset.keep, changeset.implied)
            if again.solution.outcome != changeset.solution.outcome:
                raise ProviderError("the solver gave two answers to one question")
            self._solved = changeset.solution


def _outcomes(requests: Sequence[Request], standings: Sequence[Standing]) -> Outcomes:
    return {request: Outcome(own) for request, own in by_item(requests, standings).items()}
