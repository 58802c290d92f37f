"""`export` writes this host's wanted packages, holds and rpm modules as a plan."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from pkgbatch.engine.context import Context
from pkgbatch.engine.core import Engine
from pkgbatch.engine.hooks import Policy
from pkgbatch.errors import StartError
from pkgbatch.plan.model import Plan
from pkgbatch.protocol.records import ModuleSetting
from pkgbatch.providers import Entry, Provider, ProviderError


def export(*, provider: str | Provider | None = None) -> Plan:
    """Returns a state for each package, so that one that another host cannot get fails alone.

    Raises `StartError`.
    """
    with closing(Engine(provider, Context(dry_run=True))) as engine:
        engine.start(Policy())
        try:
            database = engine.host.database
        except ProviderError as error:
            raise StartError(f"cannot read the package database: {error}") from None
        installed = {k: e for k, e in database.packages.items() if e.condition == "installed"}
        automatic = set(engine.host.automatic(list(installed)))
        if errors := engine.report().errors:  # Without the marks, every package would seem wanted.
            raise StartError(errors[0])
    keys = sorted(key for key, entry in installed.items() if entry.held or key not in automatic)
    states = [_state(key, installed[key], automatic=key in automatic) for key in keys]
    modules = [_module_state(name, setting) for name, setting in sorted(database.modules.items())]
    return Plan.model_validate({"states": [*modules, *states]})


def _module_state(name: str, setting: ModuleSetting) -> dict[str, Any]:
    state = {"id": f"module {name}"}
    if setting.disabled:
        return {**state, "module": name, "ensure": "disabled"}
    return {**state, "module": f"{name}:{setting.stream}"}


def _state(key: str, entry: Entry, *, automatic: bool) -> dict[str, Any]:
    if not entry.held:
        return {"id": key, "packages": [key]}
    state = {"id": key, "packages": [{"name": key, "version": entry.versions[-1]}], "hold": True}
    return {**state, "mark": "auto"} if automatic else state
