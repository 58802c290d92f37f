"""`export` writes this host's wanted packages, holds and rpm modules as a plan."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from pkgbatch.engine.context import Context
from pkgbatch.engine.core import Engine
from pkgbatch.engine.hooks import Policy
from pkgbatch.errors import StartError
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states.module import MODULE
from pkgbatch.protocol.records import ModuleSetting
from pkgbatch.providers import Entry, Provider, ProviderError
from pkgbatch.text import quote


def export(*, provider: str | Provider | None = None) -> Plan:
    """Returns a state for each package, so that one that another host cannot get fails alone.

    Raises `StartError`.
    """
    with closing(Engine(provider, Context(dry_run=True))) as engine:
        engine.start(Policy())
        try:
            database = engine.host.database
            has_modules = engine.host.can("modules")
            origins = engine.host.require("modules").modular_packages() if has_modules else {}
        except ProviderError as error:
            raise StartError(f"cannot read the package database: {error}") from None
        installed = {k: e for k, e in database.packages.items() if e.condition == "installed"}
        automatic = set(engine.host.automatic(list(installed)))
        if errors := engine.report().errors:  # Without the marks, every package would seem wanted.
            raise StartError(errors[0])
    keys = sorted(key for key, entry in installed.items() if entry.held or key not in automatic)
    modules = {name: _module_state(name, s) for name, s in sorted(database.modules.items())}
    states = [_state(key, installed[key], automatic=key in automatic) for key in keys]
    for state in states:  # If its stream fails, a package must not come from another.
        if module := modules.get(origins.get(state["id"], "").partition(":")[0]):
            state["require"] = [module["id"]]
    return Plan.model_validate({"states": [*modules.values(), *states]})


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
