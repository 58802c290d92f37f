"""These functions turn a call of Salt's `pkg.install` or its like into a `Session`'s state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pkgbatch.integrations.salt.ordering import pkg_options
from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.ordering.work import MustWait, PackageWork
from pkgbatch.integrations.salt.running.stock import Stock

CHANGING = ("pkg.install", "pkg.remove", "pkg.purge")


def names_in(name: str | None, arguments: Mapping[str, Any]) -> list[str]:
    items = arguments.get("pkgs") or arguments.get("sources") or [name]
    return [str(key) for item in items for key in (item if isinstance(item, Mapping) else [item])]


def translate(
    chunk: Chunk, stock: Stock, name: str | None, arguments: Mapping[str, Any]
) -> PackageWork:
    """Fetches the `sources`. Raises `MustWait` if only stock Salt can make this call."""
    if arguments.get("reinstall"):
        raise MustWait("reinstalls a package")
    try:
        targets, kind = stock.functions["pkg_resource.parse_targets"](
            name,
            arguments.get("pkgs"),
            arguments.get("sources"),
            saltenv=arguments["saltenv"],
            normalize=pkg_options.removes(chunk),
        )
    except Exception:  # Salt will report it. Its text has the whole URL.
        raise MustWait("has a source or a list that cannot be read") from None
    if not targets:
        raise MustWait("has no package to act on")
    if any(key in stock.locked for key in targets):
        raise MustWait("names a package that has a version lock")
    if kind == "file":
        packages = [{"file": path} for path in targets]
    elif pkg_options.removes(chunk):  # To Salt, a bare name is never of another architecture.
        packages = [{"name": key, "arch": None if ":" in key else "native"} for key in targets]
    else:
        packages = [{"name": key, "version": version} for key, version in targets.items()]
    state = _state(chunk, str(stock.module.family), packages, chunk.low["fun"])
    state["env"] = stock.module.locale
    return PackageWork(names_in(name, arguments), bool(arguments.get("refresh")), state)


def to_download(chunk: Chunk, family: str) -> dict[str, Any]:
    """Returns a state to download for, from the chunk's own words and without asking Salt."""
    versions = pkg_options.packages(chunk)
    ensure = "latest" if "latest" in versions.values() else chunk.low["fun"]
    packages = [
        {"name": name, "version": None if version == "latest" else version}
        for name, version in versions.items()
    ]
    return {**_state(chunk, family, packages, ensure), "allow_remove": True}


def _state(chunk: Chunk, family: str, packages: object, ensure: str) -> dict[str, Any]:
    shared = pkg_options.of_the_transaction(chunk, family)
    return {"id": chunk.tag, "packages": packages, "ensure": ensure, **shared}
