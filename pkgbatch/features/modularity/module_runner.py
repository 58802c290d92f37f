"""This module runs a module state. A switch also moves the module's installed packages."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from pkgbatch.engine.batches.summary import result_of
from pkgbatch.engine.core import Engine, Ran
from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.transaction.credit import module_changes
from pkgbatch.engine.values import Failure, Item, Outcome, Request
from pkgbatch.features.modularity import choosing
from pkgbatch.plan.states import ModuleState, PackageState
from pkgbatch.protocol.records import Options, Stream
from pkgbatch.providers import Database, ProviderError, Unsolvable, Want
from pkgbatch.report import StateResult
from pkgbatch.text import listing

_MEANS_NOTHING = "nothing to do on this host"
_OBSTACLES = {
    "held": "{} is held; release it first, as with `dnf versionlock delete`",
    "would_remove": "{} would have to go; remove it first, in a state that this one requires",
}


def run_module_state(engine: Engine, state: ModuleState) -> Ran:
    return Ran(_ModuleRunner(engine, state).run(), stale=False)


def left_behind(host: Host, module: str) -> tuple[str, ...]:
    """Returns a note if installed packages are from a stream that the host has not enabled."""
    enabled = host.database.module(module).stream
    strays = _strays(host, module, enabled)
    origins = listing(sorted(set(strays.values())))
    note = f"still installed from {origins}, which is not enabled: {listing(strays)}"
    return (note,) if strays else ()


def _strays(host: Host, module: str, stream: str) -> dict[str, str]:
    """Maps the installed packages of the module's other streams to their `MODULE:STREAM`."""
    return {
        key: origin
        for key, origin in sorted(host.require("modules").modular_packages().items())
        if origin.startswith(f"{module}:") and origin != f"{module}:{stream}"
        if host.database.entry(key).present
    }


def _outside(
    state: ModuleState, movable: Mapping[str, bool], has_switched: bool
) -> tuple[str, ...]:
    """Returns a note on the installed packages that are not of the state's stream."""
    staying = [key for key in movable if not (has_switched and movable[key])]
    cure = "it does not have them" if has_switched else "`ensure: latest` brings them to it"
    return (f"not from {state.module}: {listing(staying)}; {cure}",) if staying else ()


def _with_cure(failure: Failure) -> Failure:
    """Rewords the audit's advice, since a module state has neither `hold` nor `allow_remove`."""
    if failure.reason not in _OBSTACLES or not failure.packages:
        return failure
    obstacle = _OBSTACLES[failure.reason].format(listing(failure.packages))
    return failure._replace(message=f"the stream cannot be switched, because {obstacle}", advice="")


class _SwitchRequest(Request):
    """It takes a module's installed packages to another stream."""

    may_downgrade = True


class _ModuleRunner:
    def __init__(self, engine: Engine, state: ModuleState) -> None:
        self._engine = engine
        self._host = engine.host
        self._state = state
        self._states = [state]
        """The plan's other module states join this one, if it cannot change without them."""
        self._request = _SwitchRequest(PackageState(id=state.id, packages=()))
        self._idle_comment = f"already {state.ensure}: {state.module}"
        self._outcome = Outcome()

    def run(self) -> StateResult:
        if self._host.family == "apt":
            self._idle_comment = _MEANS_NOTHING
        else:
            try:
                self._converge()
            except ProviderError as error:
                self._add(Outcome(failure=Failure.of_error(error)))
        return result_of(self._request, self._outcome, self._host.context, self._idle_comment)

    def _add(self, outcome: Outcome) -> None:
        self._outcome = self._outcome.then(outcome)

    def _converge(self) -> None:
        host, state = self._host, self._state
        provider = host.require("modules", "module states")
        before = host.reread()
        is_set = before.module(state.name).choice == choosing.setting_of(state).choice
        if not self._switches(state) and is_set:
            return
        if (supply := self._engine.policy.supply()).is_complete:
            self._converge_unread(before, {archive.build.key for archive in supply.archives})
            return
        with self._trial() as (transaction, streams):
            if state.ensure == "disabled" and not streams:
                self._idle_comment = f"{_MEANS_NOTHING}, whose repositories have no modules"
                return
            settings = choosing.settings_for(self._wanted, streams, host.database)
            switching = [other for other in self._states if self._switches(other)]
            enabling = [other for other in self._states if other.stream]
            outsiders = {other.name: provider.outsiders(other.name) for other in enabling}
            self._set(transaction, settings)
        keys = [key for s in switching for key, movable in outsiders[s.name].items() if movable]
        if not self._switch(keys, {name: before.module(name) for name in settings}):
            return
        for name in settings.keys() - outsiders.keys():
            self._add(Outcome(notes=left_behind(host, name)))
        for other in enabling:
            notes = _outside(other, outsiders[other.name], has_switched=other in switching)
            self._add(Outcome(notes=notes))

    def _converge_unread(self, before: Database, offered: Collection[str]) -> None:
        """Does without metadata, which had the stream when the lock was made."""
        host, state = self._host, self._state
        strays = _strays(host, state.name, state.stream) if state.stream else {}
        with host.transaction(more=True) as transaction:
            self._set(transaction, self._wanted)
        keys = [key for key in strays if key in offered]
        if self._switch(keys, {state.name: before.module(state.name)}) and not host.context.dry_run:
            self._add(Outcome(notes=left_behind(host, state.name)))

    def _switch(self, keys: list[str], earlier: choosing.Settings) -> bool:
        """Moves the packages. If none could move, it restores the settings and returns false."""
        self._move(keys)
        if self._outcome.failure and not (self._outcome.changes or self._outcome.dependencies):
            with self._host.transaction(more=True) as transaction:
                self._set(transaction, earlier)
            return False
        return True

    @property
    def _wanted(self) -> choosing.Settings:
        return {state.name: choosing.setting_of(state) for state in self._states}

    def _switches(self, state: ModuleState) -> bool:
        """A switch that was killed, or made by hand, has left packages of the old stream."""
        strays = _strays(self._host, state.name, state.stream)
        enabled = self._host.database.module(state.name).stream
        return bool(state.stream and (strays or enabled not in ("", state.stream)))

    @contextmanager
    def _trial(self) -> Iterator[tuple[OpenTransaction, list[Stream]]]:
        """Holds the lock, with the metadata loaded as if the modules were set already."""
        surveyor = self._engine.surveyor
        while not self._host.context.stopping:
            with self._host.transaction(more=True) as transaction:
                refresh = surveyor.freshness.refresh_for([])
                if surveyor.survey([], Options(), refresh, Policy(), self._wanted) is None:
                    continue
                streams = self._host.require("modules").streams()
                cause = choosing.why_unknown(self._state, streams)
                if cause and surveyor.freshness.request_refresh():
                    continue
                self._require_known(cause, has_modules=bool(streams))
                if self._fit_together(streams):
                    yield transaction, streams
                    return
        raise ProviderError("interrupted before it began").because("interrupted", "run again")

    def _fit_together(self, streams: Sequence[Stream]) -> bool:
        """Returns false if it has taken in other states, which may resolve a clash. Or raises."""
        database = self._host.database
        clashes = choosing.clashing(self._wanted, streams, database)
        if not clashes:
            return True
        names = choosing.concerned(clashes, streams) - self._wanted.keys()
        joining = [
            peer
            for peer in self._engine.progress.peers(self._state.id)
            if isinstance(peer, ModuleState) and peer.name in names
            if not choosing.why_unknown(peer, streams)
        ]
        if not joining:
            raise Unsolvable(choosing.why_clash(clashes, streams, database))
        self._states += joining
        return False

    def _require_known(self, cause: str, *, has_modules: bool) -> None:
        """Where no repository has modules, none needs to be disabled."""
        outages = self._engine.surveyor.outages
        if cause and outages.unread:
            raise outages.error(cause, outages.unread)
        if cause and (has_modules or self._state.stream):
            raise ProviderError(cause).because("not_found")

    def _set(self, transaction: OpenTransaction, settings: choosing.Settings) -> None:
        before = self._host.database
        try:
            if settings:
                transaction.set_modules(settings)
        finally:
            self._add(Outcome(modules=module_changes(before, self._host.database)))

    def _move(self, keys: list[str]) -> None:
        """Takes each package to the best build that the stream leaves on offer."""
        database = self._host.database
        wants = (
            Want("name", key, constraint=(("!=", database.entry(key).versions[-1]),))
            for key in keys
        )
        if items := [Item(want._replace(keeps_mark=True)) for want in wants]:
            assert self._engine.packages, "the engine has started"
            outcome = self._engine.packages.run_alone(self._request.with_items(items), Options())
            self._add(outcome._replace(failure=outcome.failure and _with_cure(outcome.failure)))
