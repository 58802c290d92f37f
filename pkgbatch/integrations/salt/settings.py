"""The `pkgbatch` key of the minion's configuration."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

ORDERS = ("auto", "declared", "graph")
_PROVIDERS = {"Debian": "apt", "aptpkg": "apt", "RedHat": "yum", "yumpkg": "yum"}


class Settings(NamedTuple):
    order: str = "auto"
    provider: str | None = None
    """None where Salt manages packages with something that we do not know."""
    lock_timeout: float = 300


def is_enabled(opts: Mapping[str, Any]) -> bool:
    value = opts.get("pkgbatch")
    return isinstance(value, Mapping) or bool(value)


def read(opts: Mapping[str, Any], grains: Mapping[str, Any]) -> Settings:
    """Raises `ValueError`: a misspelt order must not quietly become a bolder one."""
    value = opts.get("pkgbatch") or {}
    if not isinstance(value, (bool, Mapping)):
        raise ValueError("the minion setting pkgbatch must be true, false or a mapping")
    given = dict(value) if isinstance(value, Mapping) else {}
    if unknown := sorted(map(str, given.keys() - set(Settings._fields))):
        known = ", ".join(Settings._fields)
        raise ValueError(f"the minion setting pkgbatch has no key {unknown[0]!r}; it has {known}")
    module = (opts.get("providers") or {}).get("pkg") or grains.get("os_family")
    settings = Settings(**{"provider": _PROVIDERS.get(str(module)), **given})
    if settings.order not in ORDERS:
        raise ValueError(f"the minion setting pkgbatch:order must be one of {', '.join(ORDERS)}")
    if not isinstance(settings.lock_timeout, (int, float)):
        raise ValueError("the minion setting pkgbatch:lock_timeout must be a number of seconds")
    return settings
