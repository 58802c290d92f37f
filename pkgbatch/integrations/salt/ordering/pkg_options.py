"""These functions read a package state's options, and say whether pkgbatch can honour them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from pkgbatch.integrations.salt.ordering.lowstate import REQUISITES, Chunk, remembered

FUNCTIONS = ("installed", "latest", "removed", "purged")
GATES = ("onlyif", "unless", "creates")

# Salt's state compiler acts on these itself, before or after it calls the state.
_OF_THE_COMPILER = {
    *("state", "fun", "name", "names", "order", "saltenv", "aggregate", "failhard", "retry"),
    *("check_cmd", "fire_event", "listen", "listen_in", "use", "use_in", "no_log"),
    *("reload_modules", "reload_grains", "reload_pillar", "force_reload_modules"),
    *("require_in", "watch_in", "onchanges_in", "onfail_in"),
    *GATES,
    *REQUISITES,
}
_TRANSLATED = {"pkgs", "sources", "version", "fromrepo", "install_recommends"}
# Stock Salt's code still acts on these, or they only permit what pkgbatch would leave to it.
_OF_STOCK_SALT = {
    *("refresh", "cache_valid_time", "hold", "update_holds", "allow_updates", "reinstall"),
    *("ignore_epoch", "normalize", "skip_suggestions", "force_yes"),
}
# These are common in state trees, and nothing reads them on apt, dnf or yum.
_IGNORED = {"pkgrepo", "upgrade", "watch_flags", "refresh_db", "comment", "description"}
_KNOWN = _OF_THE_COMPILER | _TRANSLATED | _OF_STOCK_SALT | _IGNORED

# Salt hands anything else to the manager, which may take it for a pattern or a group.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][\w.+:-]*(?<!-)", re.ASCII)
# Salt picks from a range by rules of its own, and to apt-get only a whole version is a version.
_PLAIN_VERSION = {
    "apt": re.compile(r"latest|\d[\w.+~:-]*(-[\w.+~]+|\*)", re.ASCII),
    "rpm": re.compile(r"latest|\w[\w.+~^:-]*\*?", re.ASCII),
}


def is_package_state(chunk: Chunk) -> bool:
    return chunk.kind == "pkg" and chunk.low["fun"] in FUNCTIONS


def removes(chunk: Chunk) -> bool:
    return chunk.low["fun"] in ("removed", "purged")


@remembered
def packages(chunk: Chunk) -> Mapping[str, str | None]:
    """Maps each package's name to its version, or to its source if the state has `sources`."""
    low = chunk.low
    items = low.get("pkgs") or low.get("sources") or [{low["name"]: low.get("version")}]
    pairs = (item.items() if isinstance(item, Mapping) else [(item, None)] for item in items)
    # YAML has already made a number of an unquoted version.
    return {str(name): str(value) if value else None for pair in pairs for name, value in pair}


def wishes(chunk: Chunk) -> dict[str, object]:
    """Maps each package to what the state wants of it. States that differ keep their order."""
    low, versions = chunk.low, packages(chunk) if chunk.kind == "pkg" else {}
    return {n: (low["fun"], v, low.get("hold"), low.get("fromrepo")) for n, v in versions.items()}


def of_the_transaction(chunk: Chunk, family: str) -> dict[str, object]:
    """Returns the options that states in one transaction share. On rpm, Salt has none."""
    if removes(chunk) or family == "rpm":
        return {}
    low = chunk.low
    recommends = bool(low["install_recommends"]) if "install_recommends" in low else None
    from_repo = None if low.get("sources") else low.get("fromrepo") or None
    return {"recommends": recommends, "from_repo": from_repo}


@remembered
def why_stock(chunk: Chunk, family: str) -> str | None:
    """Says why only stock Salt can run this state, or returns None if pkgbatch can."""
    low = chunk.low
    if not is_package_state(chunk):
        return "it is not a state that pkgbatch runs"
    if chunk.in_prereq:
        return "it is part of a prereq"
    given = {str(key) for key in low if not str(key).startswith("__")}
    if unknown := sorted(given - _KNOWN - ({"runas"} if low.get("runas") == "root" else set())):
        return f"pkgbatch does not know {', '.join(unknown)}"
    if "__slot__" in str([low[key] for key in given]):
        return "it has a slot"
    for key in ("pkgs", "sources"):
        if isinstance(low.get(key), str) or not isinstance(low.get(key) or (), Sequence):
            return f"{key} is not a list"
    return (family == "rpm" and _why_stock_on_rpm(chunk)) or _why_not_plain(chunk, family)


def _why_stock_on_rpm(chunk: Chunk) -> str | None:
    if removes(chunk):
        return "dnf also removes the dependencies that are left unused"
    if chunk.low.get("fromrepo"):
        return "fromrepo turns the other rpm repositories off"
    return "Salt checks an rpm file's signature itself" if chunk.low.get("sources") else None


def _why_not_plain(chunk: Chunk, family: str) -> str | None:
    has_versions = chunk.low["fun"] == "installed" and not chunk.low.get("sources")
    for name, version in packages(chunk).items():
        if not _PLAIN_NAME.fullmatch(name):
            return f"{'a URL' if '://' in name else repr(name)} is not a plain package name"
        if has_versions and version and not _PLAIN_VERSION[family].fullmatch(version):
            return f"{version!r} is not a whole version"
    return None
