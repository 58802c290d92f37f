"""`export`: this host's wanted packages and holds, as a plan."""

from __future__ import annotations

from typing import Any

from pkgbatch.api.session import Session
from pkgbatch.errors import StartError
from pkgbatch.plan.model import Plan
from pkgbatch.providers import Entry, Provider, ProviderError


def export(*, provider: str | Provider | None = None) -> Plan:
    """A state for each package, so that one that another host cannot get fails alone.

    Raises `StartError`.
    """
    with _Export(provider, dry_run=True) as session:
        return session.plan()


class _Export(Session):
    def plan(self) -> Plan:
        host = self._started().host
        try:
            installed = {
                k: e for k, e in host.database.packages.items() if e.condition == "installed"
            }
        except ProviderError as error:
            raise StartError(f"cannot read the package database: {error}") from None
        automatic = set(host.automatic(list(installed)))
        if errors := self.report().errors:  # Without the marks, every package would seem wanted.
            raise StartError(errors[0])
        keys = sorted(key for key, entry in installed.items() if entry.held or key not in automatic)
        states = [_state(key, installed[key], automatic=key in automatic) for key in keys]
        return Plan.model_validate({"states": states})


def _state(key: str, entry: Entry, *, automatic: bool) -> dict[str, Any]:
    if not entry.held:
        return {"id": key, "packages": [key]}
    state = {"id": key, "packages": [{"name": key, "version": entry.versions[-1]}], "hold": True}
    return {**state, "mark": "auto"} if automatic else state
