"""The provider as the engine sees it. This module alone knows the order of its calls."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import cast

from pkgbatch.engine.context import Context
from pkgbatch.engine.host.builds import Builds
from pkgbatch.engine.host.dry_run import DryRunProvider
from pkgbatch.engine.host.freshness import Freshness
from pkgbatch.engine.host.outages import Outages
from pkgbatch.engine.host.waiting import LockBudget, Retries
from pkgbatch.engine.values.changeset import Changeset
from pkgbatch.engine.values.outcome import Outcome, Outcomes
from pkgbatch.engine.values.request import Request, all_wants, by_request, scripts_of
from pkgbatch.errors import StartError
from pkgbatch.features.history.recorder import Recorder
from pkgbatch.features.repositories.keeper import Sources
from pkgbatch.plan.states import PackageState
from pkgbatch.protocol.records import Build, Judgement, Options, Scripts, Transcript
from pkgbatch.providers import (
    Commit,
    Constraint,
    Database,
    Fault,
    Metadata,
    Provider,
    ProviderError,
    Scope,
    Solution,
    Standing,
    Want,
)
from pkgbatch.providers.interface import (
    CanAddSources,
    CanBlame,
    CanClean,
    CanConfigure,
    CanDecompress,
    CanMaintain,
    CanTranscribe,
    NeedsSetup,
)
from pkgbatch.report import Change

_ORPHAN_SECONDS = 10
_KEYS_BY_ABILITY: dict[type, tuple[str, ...]] = {
    CanMaintain: ("upgrade", "autoremove", "mark"),
    CanConfigure: ("debconf", "env", "start_services"),
    CanAddSources: ("allow_excluded",),
}


class Host:
    def __init__(self, provider: Provider, context: Context, recorder: Recorder) -> None:
        self.context, self.recorder = context, recorder
        self.family = provider.family
        self.freshness = Freshness(context.refresh, provider.family)
        self.outages = Outages(context.ignore_repositories)
        self.trouble = ""
        """What was wrong with the package database when it was last read."""
        self.reboot_required = False
        self.sources = Sources(provider, context, partial(self.release, more=True))
        self.builds = Builds(provider)
        self.wait_for_lock = LockBudget(context).wait_for_lock
        self.admits, self.recommends = provider.admits, provider.recommends
        self._real = provider
        self._abilities = [a for a in _KEYS_BY_ABILITY if isinstance(provider, a)]
        self._provider = DryRunProvider(provider) if context.dry_run else provider
        self._retries = Retries(context)
        self._database: Database | None = None

    def start(self) -> dict[str, Change]:
        """Returns what installing the bindings changed."""
        real, context = self._real, self.context
        if isinstance(real, CanDecompress):
            real.decompress_ahead(context.decompress)
        try:
            if not isinstance(real, NeedsSetup):
                real.start(context)
                return {}
            changes = self.wait_for_lock(
                lambda: real.set_up(context, dry_run=context.dry_run, bootstrap=context.bootstrap)
            )
        except ProviderError as error:
            raise StartError(str(error)) from None
        return {key: Change(old=old, new=new) for key, (old, new) in changes.items()}

    def disjoint(self, one: Constraint, other: Constraint) -> bool:
        """Only the manager can say whether two ranges exclude each other."""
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
        if CanMaintain in self._abilities:
            self.reboot_required = cast(CanMaintain, self._real).reboot_required()
        return self._database

    def forget_database(self) -> None:
        self._database = None

    def inspect(self, requests: Sequence[Request]) -> Outcomes:
        """Judge by the database alone."""
        if self._database is None:
            self.reread()
        return _outcomes(requests, self._provider.inspect(all_wants(requests)))

    def inspect_want(self, want: Want) -> Standing:
        return self._provider.inspect([want])[0]

    def why_unsupported(self, state: PackageState) -> str | None:
        """A provider that does not know a key would quietly pass over it."""
        lacking = (
            k for a, keys in _KEYS_BY_ABILITY.items() if a not in self._abilities for k in keys
        )
        used = next((key for key in lacking if state.sets(key)), None)
        return used and f"the provider {self._real.name} does not support {used}"

    def survey(
        self, requests: Sequence[Request], options: Options, max_age: int | None
    ) -> Outcomes | None:
        """Judge with metadata. None asks for a release and another try, as after a busy mirror."""
        wants, from_repo = all_wants(requests), self.sources.expanded(options.from_repo)
        scope = Scope(
            options._replace(from_repo=from_repo),
            max_age,
            self.context.dry_run,
            self.sources.imagined,
            self.builds.pins,
            self.builds.checksums,
        )
        metadata = self.wait_for_lock(lambda: self._provider.load(wants, scope))
        refreshed = metadata.refreshed or max_age == 0  # even if the provider does not say so
        self.outages.note(metadata, refreshed=refreshed)
        if max_age is not None:
            if self._is_worth_another_refresh(metadata):
                self.freshness.stale = True
                return None
            if refreshed:
                self.freshness.refreshed(options.from_repo)
            self._tell_of_outages(metadata)
        if self.sources.mend_pins():
            return None
        return _outcomes(requests, self._provider.survey(wants))

    def _is_worth_another_refresh(self, metadata: Metadata) -> bool:
        """It is if a key has changed at its URL, or if a mirror was only busy."""
        # dnf and yum also refresh when their own `metadata_expire` says so, and do not tell.
        may_be_new = metadata.refreshed or metadata.faults or self.family == "rpm"
        if may_be_new and self.sources.renew_keys():
            return True
        heeded = [fault for fault in metadata.faults if not self.outages.ignores(fault.repository)]
        if self._retries.wait_for(heeded):
            return True
        self._retries = Retries(self.context)  # each refresh has retries of its own
        return False

    def _tell_of_outages(self, metadata: Metadata) -> None:
        if self.outages.faults and self.context.strict:
            failure = self.outages.failure("the result would be in doubt", self.outages.unread)
            raise ProviderError(failure.message).because(failure.reason)
        for fault in metadata.faults:
            self.context.warn(fault.message, harmless=True)

    def unsolvable_alone(self, requests: Sequence[Request]) -> dict[Request, str]:
        """Those that the provider can tell are unsolvable in any company, and why."""
        real, causes = self._real, {}
        with suppress(ProviderError):
            if isinstance(real, CanBlame):
                causes = by_request(requests, real.unsolvable_alone(all_wants(requests)))
        return {r: "; ".join(filter(None, own)) for r, own in causes.items() if any(own)}

    def automatic(self, packages: Sequence[str]) -> list[str]:
        """Marks that cannot be read fail the run, but no one state."""
        try:
            return self._provider.automatic(packages) if packages else []
        except ProviderError as error:
            self.context.fail(f"cannot read which packages are marked as wanted: {error}")
            return []

    def mark(self, wanted: Sequence[str], hold: Sequence[str], release: Sequence[str]) -> None:
        self.release()
        with self.transaction():
            before = self.database
            held = {**dict.fromkeys(hold, True), **dict.fromkeys(release, False)}
            self.recorder.moves(before, {k: before.entry(k)._replace(held=held[k]) for k in held})
            self.recorder.marks(before, wanted, was=wanted, now=())
            with self.recorder.watching_locks(list(held), self.builds.version_locks):
                self._provider.mark(wanted, hold, release)

    def mark_automatic(self, packages: Sequence[str]) -> None:
        self.release()
        with self.transaction():
            self.recorder.marks(self.database, packages, was=(), now=packages)
            cast(CanMaintain, self._provider).mark_automatic(packages)

    def clean(self) -> None:
        if not isinstance(self._real, CanClean):
            raise ProviderError(f"the provider {self._real.name} cannot clean")
        if not self.context.dry_run:
            with self.reading():
                self.release()
                self.wait_for_lock(self._real.clean)

    def transcript(self) -> Transcript:
        real = self._real
        able = isinstance(real, CanTranscribe) and not self.context.dry_run
        return cast(CanTranscribe, real).transcript() if able else Transcript()

    def judge_answers(
        self, scripts: Scripts, packages: Sequence[str], *, incoming: bool = False
    ) -> Judgement:
        """`incoming` is for a transaction whose packages have just been fetched."""
        real, dry_run = cast(CanConfigure, self._real), self.context.dry_run
        return real.judge_answers(
            self._withholding(scripts), packages, incoming=incoming, dry_run=dry_run
        )

    def give_answers(self, scripts: Scripts, packages: Sequence[str]) -> Judgement:
        with self.transaction():
            self.prepare_scripts(scripts)
            return cast(CanConfigure, self._real).give_answers(packages)

    def prepare_scripts(self, scripts: Scripts) -> None:
        scripts = self._withholding(scripts)
        if scripts != Scripts() and not self.context.dry_run:
            cast(CanConfigure, self._real).prepare_scripts(scripts)

    def _withholding(self, scripts: Scripts) -> Scripts:
        withheld = self.context.withheld if CanConfigure in self._abilities else ()
        return scripts._replace(withheld=tuple(sorted(withheld)))

    @contextmanager
    def reading(self, *, more: bool = False) -> Iterator[None]:
        """Around whatever loads metadata, since on yum even that takes a lock."""
        try:
            yield
        finally:
            self.release(more=more)

    @contextmanager
    def transaction(self, *, more: bool = False) -> Iterator[Transaction]:
        """Other package managers are kept out. `more`: further states may follow."""
        try:
            with self.reading(more=more):
                self.wait_for_lock(self._provider.lock)
                self._database = None
                self.sources.watch()
                yield Transaction(self, self._provider, more=more)
        finally:
            self.sources.review()

    def release(self, *, more: bool = False) -> None:
        """Forget what was read of the host."""
        self._database = None
        with suppress(ProviderError):  # the next state that needs the provider will say why
            try:
                if more:
                    self._provider.expect_more()
            finally:
                self._provider.release()


class Transaction:
    """What may be done only under the lock. `Host.survey` comes before `solve`."""

    def __init__(self, host: Host, provider: Provider | DryRunProvider, *, more: bool) -> None:
        self.host = host
        self.repair, self.salvage = provider.repair, provider.salvage
        self.salvage_except = provider.salvage_except
        self._provider = provider
        self._more = more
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
        answers = iter(solution.targets)
        targets = [() if want in implied else next(answers) for want in wants]
        self._solved = solution
        return Changeset(solution, by_request(requests, targets), keep, implied)

    def incoming(self, changeset: Changeset) -> list[Build]:
        self._select(changeset)
        return self.host.builds.incoming()

    def archives(self, changeset: Changeset) -> Mapping[str, Sequence[str]]:
        self._select(changeset)
        return self.host.builds.at_hand()

    def fetch(self, changeset: Changeset) -> list[Fault]:
        self._select(changeset)
        return self.host.wait_for_lock(self._provider.fetch)

    def commit(self, changeset: Changeset, upcoming: Sequence[Want]) -> Commit:
        """Meanwhile, get ready for what follows, and download the `upcoming` wants."""
        self._select(changeset)
        if upcoming:
            self._provider.prefetch([*all_wants(changeset.targets), *upcoming])
        # An upgrade or a removal may be of the package manager itself.
        entries = map(self.host.database.entry, changeset.solution.outcome)
        if self._more and not self.host.context.dry_run and not any(e.present for e in entries):
            self._provider.expect_more()
        self.host.prepare_scripts(scripts_of(list(changeset.targets)))
        return self._provider.commit()

    def wait_for_orphans(self) -> None:
        """After a crash, the manager's own children may still be at work."""
        self.host.release()
        with suppress(ProviderError):
            self.host.wait_for_lock(self._provider.lock, _ORPHAN_SECONDS)

    def _select(self, changeset: Changeset) -> None:
        """A provider acts on its last solution, whichever that was."""
        if changeset.solution is not self._solved:
            again = self.solve(list(changeset.targets), changeset.keep, changeset.implied)
            if again.solution.outcome != changeset.solution.outcome:
                raise ProviderError("the solver gave two answers to one question")
            self._solved = changeset.solution


def _outcomes(requests: Sequence[Request], standings: Sequence[Standing]) -> Outcomes:
    return {request: Outcome(own) for request, own in by_request(requests, standings).items()}
