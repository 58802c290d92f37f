"""`export` writes this host's wanted packages, holds and rpm modules as a plan."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from pkgbatch.engine.context import Context
from pkgbatch.engine.core import Engine
from pkgbatch.engine.hooks import Policy
from pkgbatch.errors import StartError
from pkgbatch.plan.model import Plan, unchecked_plan
from pkgbatch.plan.states.module import MODULE
from pkgbatch.protocol.records import ModuleSetting
from pkgbatch.providers import Entry, Provider, ProviderError, Scope
from pkgbatch.text import listing, quote, scrub


def export(*, provider: str | Provider | None = None) -> Plan:
    """Returns a state for each package, so that one that another host cannot get fails alone.

    The plan's `warnings` name the packages that another host would not get as this one has them.
    Raises `StartError`.
    """
    with closing(Engine(provider, Context(dry_run=True))) as engine:
        engine.start(Policy())
        host = engine.host
        try:
            database = host.database
            origins = host.require("modules").modular_packages() if host.can("modules") else {}
            installed = {k: e for k, e in database.packages.items() if e.condition == "installed"}
            automatic = host.marked_automatic(list(installed))
        except ProviderError as error:
            raise StartError(f"cannot read the package database: {error}") from None
        keys = sorted(key for key, entry in installed.items() if entry.held or key not in automatic)
        sources, warnings = _sources(engine, {key: installed[key] for key in keys})
    modules = {name: _module_state(name, s) for name, s in sorted(database.modules.items())}
    states = [_state(key, installed[key], automatic=key in automatic) for key in keys]
    for state in states:  # If its stream fails, a package must not come from another.
        if module := modules.get(origins.get(state["id"], "").partition(":")[0]):
            state["require"] = [module["id"]]
        if state["id"] in sources:
            state["from_repo"] = sources[state["id"]]
    foreign = sorted({key.partition(":")[2] for key in keys} - {""})
    first = [{"id": "architectures", "architectures": foreign}] if foreign else []
    plan = Plan.model_validate({"states": [*first, *modules.values(), *states]})
    return unchecked_plan(plan.states, plan.order, warnings, ())


def _sources(engine: Engine, entries: Mapping[str, Entry]) -> tuple[dict[str, str], list[str]]:
    """Finds the packages that a bare name would bring in an older version, or not at all.

    It returns the repository that has each such package, if any has, and the warnings.
    """
    host = engine.host
    if not host.can("queries"):
        return {}, []
    try:
        with host.reading():
            missing = host.load([], Scope(for_query=True)).missing
            offers = host.require("queries").offers(None, upgradable=False).offers
            own = [offer for offer in offers if offer.key in entries]
            ahead = [
                offer
                for offer in own
                if offer.usual and host.is_older(offer.usual, entries[offer.key].versions[-1])
            ]
    except ProviderError as error:
        return {}, [f"cannot tell where the packages came from: {scrub(str(error))}"]
    sources = {o.key: o.repository for o in ahead if o.repository and o.candidate != o.usual}
    findings = {
        "the other host needs the repository of these, which from_repo names": list(sources),
        "the repositories have only older versions of": [
            offer.key for offer in ahead if offer.key not in sources
        ],
        "no repository has": [offer.key for offer in own if not (offer.usual or missing)],
        "cannot tell which packages came from these, which have no metadata here": missing,
    }
    return sources, [f"{what}: {listing(names, 40)}" for what, names in findings.items() if names]


def _module_state(name: str, setting: ModuleSetting) -> dict[str, Any]:
    module = name if setting.disabled else f"{name}:{setting.stream}"
    if not MODULE.fullmatch(module):
        raise StartError(f"the host's setting {quote(module)} is not a module; reset or mend it")
    state = {"id": f"module {name}", "module": module}
    return {**state, "ensure": "disabled"} if setting.disabled else state


def _state(key: str, entry: Entry, *, automatic: bool) -> dict[str, Any]:
    if not entry.held:
        return {"id": key, "packages": [key]}
    state = {"id": key, "packages": [{"name": key, "version": entry.versions[-1]}], "hold": True}
    return {**state, "mark": "auto"} if automatic else state
