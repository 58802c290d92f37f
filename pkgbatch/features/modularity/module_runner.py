"""This module runs a module state. A switch also moves the module's installed packages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pkgbatch.engine.batches.summary import result_of
from pkgbatch.engine.core import Engine, Ran
from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.transaction.credit import module_changes
from pkgbatch.engine.values import Failure, Item, Outcome, Request
from pkgbatch.features.modularity.choosing import settings_for, why_unknown
from pkgbatch.plan.states import ModuleState, PackageState
from pkgbatch.protocol.records import ModuleSetting, Options, Stream
from pkgbatch.providers import ProviderError, Want
from pkgbatch.report import StateResult
from pkgbatch.text import listing

_MEANS_NOTHING = "nothing to do on this host"


def run_module_state(engine: Engine, state: ModuleState) -> Ran:
    return Ran(_ModuleRunner(engine, state).run(), stale=False)


def left_behind(host: Host, module: str) -> tuple[str, ...]:
    """Returns a note if installed packages are from a stream that the host has not enabled."""
    enabled = host.database.module(module).stream
    strays = _strays(host, module, enabled)
    if not strays:
        return ()
    return (f"{listing(strays)} from {min(strays.values())} will get no more updates from it",)


def _strays(host: Host, module: str, stream: str) -> dict[str, str]:
    """Maps the installed packages of the module's other streams to their `MODULE:STREAM`."""
    return {
        key: origin
        for key, origin in sorted(host.require("modules").modular_packages().items())
        if origin.startswith(f"{module}:") and origin != f"{module}:{stream}"
        if host.database.entry(key).present
    }


class _SwitchRequest(Request):
    """It takes a module's installed packages to another stream."""

    may_downgrade = True


class _ModuleRunner:
    def __init__(self, engine: Engine, state: ModuleState) -> None:
        self._engine = engine
        self._host = engine.host
        self._state = state
        self._wanted = ModuleSetting(state.stream, disabled=state.ensure == "disabled")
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
        host, name, stream = self._host, self._state.name, self._state.stream
        provider = host.require("modules", "module states")
        before = host.reread()
        current = before.module(name)
        # A switch that was killed, or made by hand, has left packages of the old stream.
        switches = bool(stream) and (
            current.stream not in ("", stream) or bool(_strays(host, name, stream))
        )
        if current.choice == self._wanted.choice and not switches:
            return
        with self._trial() as (transaction, streams):
            if self._state.ensure == "disabled" and not streams:
                self._idle_comment = f"{_MEANS_NOTHING}, whose repositories have no modules"
                return
            settings = settings_for(name, self._wanted, streams, host.database)
            outsiders = provider.outsiders(name) if stream else {}
            self._set(transaction, settings)
        if switches:
            self._move([key for key, movable in outsiders.items() if movable])
        if self._outcome.failure and not (self._outcome.changes or self._outcome.dependencies):
            with host.transaction(more=True) as transaction:
                self._set(transaction, {module: before.module(module) for module in settings})
        elif not stream:
            self._add(Outcome(notes=left_behind(host, name)))
        elif staying := [key for key, movable in outsiders.items() if not (movable and switches)]:
            cure = "it does not have them" if switches else "`ensure: latest` brings them to it"
            self._add(Outcome(notes=(f"not from this stream: {listing(staying)}; {cure}",)))

    @contextmanager
    def _trial(self) -> Iterator[tuple[OpenTransaction, list[Stream]]]:
        """Holds the lock, with the metadata loaded as if the module were set already."""
        surveyor, state = self._engine.surveyor, self._state
        assumed = {state.name: self._wanted}
        while not self._host.context.stopping:
            with self._host.transaction(more=True) as transaction:
                refresh = surveyor.freshness.refresh_for([])
                if surveyor.survey([], Options(), refresh, Policy(), assumed) is None:
                    continue
                streams = self._host.require("modules").streams()
                cause = why_unknown(state, streams)
                if cause and surveyor.freshness.request_refresh():
                    continue
                self._require_known(cause, has_modules=bool(streams))
                yield transaction, streams
                return
        raise ProviderError("interrupted before it began").because("interrupted")

    def _require_known(self, cause: str, *, has_modules: bool) -> None:
        """Where no repository has modules, none needs to be disabled."""
        outages = self._engine.surveyor.outages
        if cause and outages.unread:
            failure = outages.failure(cause, outages.unread)
            raise ProviderError(failure.message).because(failure.reason)
        if cause and (has_modules or self._state.stream):
            raise ProviderError(cause).because("not_found")

    def _set(self, transaction: OpenTransaction, settings: Mapping[str, ModuleSetting]) -> None:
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
            self._add(self._engine.packages.run_alone(self._request.with_items(items), Options()))
