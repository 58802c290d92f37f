"""A Salt package state as one of ours, or the reason why stock Salt must run it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from pkgbatch import PackageState
from pkgbatch.integrations.salt.lowstate import REQUISITES, Chunk

FUNCTIONS = ("installed", "latest", "removed", "purged")
GATES = ("onlyif", "unless", "creates")

_OPTIONS = {
    "installed": {
        "pkgs",
        "sources",
        "version",
        "hold",
        "refresh",
        "fromrepo",
        "install_recommends",
    },
    "latest": {"pkgs", "refresh", "fromrepo", "install_recommends"},
    "removed": {"pkgs", "version"},
    "purged": {"pkgs", "version"},
}
# Salt's state compiler acts on these itself, before or after it calls us.
_HANDLED_BY_SALT = {
    *("state", "fun", "name", "names", "order", "saltenv", "aggregate", "failhard", "retry"),
    *("check_cmd", "fire_event", "listen", "listen_in", "use", "use_in"),
    *("reload_modules", "reload_grains", "reload_pillar", "force_reload_modules"),
    *("__id__", "__sls__", "__env__", "__sls_included_from__", "__agg__"),
    *GATES,
    *REQUISITES,
    *("require_in", "watch_in", "onchanges_in", "onfail_in"),
}
# Stock Salt hands anything else to the manager, which may take it for a pattern or a group.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][\w.+:-]*", re.ASCII)


class NotUnderstood(Exception):
    pass


def translate(chunk: Chunk) -> PackageState:
    """The `file` of an item is still the URL that `sources` gave."""
    low = chunk.low
    if chunk.kind != "pkg" or low["fun"] not in FUNCTIONS:
        raise NotUnderstood("it is not a state that pkgbatch runs")
    if chunk.in_prereq:
        raise NotUnderstood("it is part of a prereq")
    if unknown := sorted(map(str, set(low) - _HANDLED_BY_SALT - _OPTIONS[low["fun"]])):
        raise NotUnderstood(f"pkgbatch does not know {', '.join(unknown)}")
    for flag in ("hold", "refresh", "install_recommends"):
        if not isinstance(low.get(flag, False), bool):
            raise NotUnderstood(f"{flag} is neither true nor false")

    packages, ensure = _packages(low), low["fun"]
    if ensure == "installed" and all(item.get("version") == "latest" for item in packages):
        packages, ensure = [{"name": item["name"]} for item in packages], "latest"
    try:
        return PackageState.model_validate(
            {
                "id": chunk.tag,
                "packages": packages,
                "ensure": ensure,
                "hold": low.get("hold"),
                "from_repo": low.get("fromrepo"),
                # To Salt, True only means that it does not turn them off.
                "recommends": None if low.get("install_recommends", True) else False,
                "allow_remove": True,  # as stock Salt does
            }
        )
    except ValidationError as error:
        raise NotUnderstood(error.errors()[0]["msg"]) from None


def _packages(low: Mapping[str, Any]) -> list[dict[str, str | None]]:
    given = [key for key in ("pkgs", "sources", "version") if low.get(key) is not None]
    if len(given) > 1:
        raise NotUnderstood(f"it has both {given[0]} and {given[1]}")
    if given == ["sources"]:
        return [{"file": source} for _, source in _pairs(low["sources"])]
    pairs = _pairs(low["pkgs"] if given == ["pkgs"] else [{low["name"]: low.get("version")}])
    for name, version in pairs:
        if not _PLAIN_NAME.fullmatch(name):
            raise NotUnderstood(f"{name!r} is not a plain package name")
        if version and low["fun"] == "latest":
            raise NotUnderstood("pkg.latest takes no version")
    return [{"name": name, "version": version} for name, version in pairs]


def _pairs(items: object) -> list[tuple[str, str | None]]:
    if isinstance(items, str) or not isinstance(items, Sequence) or not items:
        raise NotUnderstood("pkgs and sources must be lists with something in them")
    pairs = []
    for item in items:
        entries = item.items() if isinstance(item, Mapping) else [(item, None)]
        # YAML has already made a number of an unquoted version.
        pairs += [
            (str(name), None if value in (None, "") else str(value)) for name, value in entries
        ]
    return pairs
