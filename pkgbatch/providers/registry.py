"""This module finds a provider by name, among the built-in ones and the plugins."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from pkgbatch.errors import StartError
from pkgbatch.providers.interface import Provider
from pkgbatch.providers.managers import BUILT_IN, host_manager, real_manager
from pkgbatch.providers.native import NativeProvider
from pkgbatch.text import quote

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "pkgbatch.providers"


def create(
    name: str | None = None,
    environment: Mapping[str, str] | None = None,
    *,
    best: bool = False,
    systemd_scope: bool = True,
) -> Provider:
    """Returns a provider, by default the host's own. It starts at once, and must be closed.

    The rest is for a built-in manager. `environment` is added for it, its downloads and its
    scripts. `best` is dnf's `--best`. Without `systemd_scope`, it runs in the caller's unit.
    """
    if name is None or name in BUILT_IN:
        manager = real_manager(BUILT_IN[name]) if name else host_manager()
        return NativeProvider(manager, environment or {}, best=best, systemd_scope=systemd_scope)
    if environment:
        raise StartError(f"the provider {quote(name)} is not built in, and takes no environment")
    if name not in (found := third_party()):
        raise StartError(f"no provider is named {quote(name)}; there are: {', '.join(names())}")
    try:
        provider = found[name].load()()
    except Exception as error:
        raise StartError(f"the provider {quote(name)} cannot be loaded: {error}") from error
    if not isinstance(provider, Provider):
        raise StartError(f"the entry point {quote(name)} does not make a Provider")
    return provider


def family_of(name: str | None) -> str | None:
    """Returns `apt` or `rpm` for the name of a built-in provider, and None for any other."""
    return BUILT_IN[name].family if name in BUILT_IN else None


def names() -> Iterator[str]:
    """Yields the built-in names before it begins the slow search for plugins."""
    yield from BUILT_IN
    yield from sorted(third_party().keys() - BUILT_IN.keys())


def third_party() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # This is slow, and most runs do not need it.

    if sys.version_info >= (3, 10):
        return {entry.name: entry for entry in entry_points(group=GROUP)}
    return {entry.name: entry for entry in entry_points().get(GROUP, ())}
