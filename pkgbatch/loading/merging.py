"""Merges the states of successive layers. Merging a layer twice changes nothing."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from pkgbatch.errors import Problem
from pkgbatch.loading.builder import plain
from pkgbatch.loading.layers import LIST_KEYS
from pkgbatch.plan import spellings
from pkgbatch.plan.sources import Node
from pkgbatch.text import quote, suggestion

_MAPPING_DEPTHS = {"debconf": 1, "repository": 2}
"""Below these, a later layer's value replaces the earlier one: a new address is not a second."""


def merge_state(
    inherited: Node | None, layer: Node, problems: list[Problem], warnings: list[str]
) -> Node:
    new: dict[str, Node] = dict(layer.value)
    dropped: list[Node] = new.pop("without").value if "without" in new else []
    without = {name.value for name in dropped}
    if (mode := new.pop("merge", None)) and mode.value is not None:
        if mode.value == "replace":
            inherited = None
        else:
            problems.append(Problem(mode.origin, "merge can only be 'replace'"))

    fields: dict[str, Node] = dict(inherited.value) if inherited else {}
    warnings += _not_inherited(dropped, fields["packages"].value if "packages" in fields else [])
    if without and "packages" in fields:
        new.setdefault("packages", fields["packages"].holding([]))
    for key, node in new.items():
        old = fields.get(key)
        if key == "packages":
            items = _merge_packages(old.value if old else [], node.value, without)
            fields[key] = (old or node).holding(items)
        elif key in LIST_KEYS:
            fields[key] = (old or node).holding(_unite(old.value if old else [], node.value))
        elif key in ("env", "with") and old:
            fields[key] = _merge_deeply(old, node)
        elif key in _MAPPING_DEPTHS and old:
            fields[key] = _merge_mappings(old, node, _MAPPING_DEPTHS[key])
        else:
            fields[key] = node
    return (inherited or layer).holding(fields)


def _not_inherited(dropped: list[Node], items: list[Node]) -> Iterator[str]:
    known = {name for item in (items if dropped else ()) for name in _names(item)}
    for name in (name for name in dropped if name.value not in known):
        hint = suggestion(name.value, known)
        yield f"{name.origin}: without: the state does not inherit {quote(name.value)}{hint}"


def _unite(old: list[Node], new: Iterable[Node]) -> list[Node]:
    united: dict[Hashable, Node] = {}
    for node in (*old, *new):
        united.setdefault(_fingerprint(node), node)
    return list(united.values())


def _fingerprint(node: Node) -> Hashable:
    value = node.value
    if isinstance(value, dict):
        return frozenset((key, _fingerprint(child)) for key, child in value.items())
    return tuple(map(_fingerprint, value)) if isinstance(value, list) else value


def _merge_deeply(old: Node, new: Node) -> Node:
    if isinstance(old.value, dict) and isinstance(new.value, dict):
        merged = dict(old.value)
        for key, node in new.value.items():
            merged[key] = _merge_deeply(merged[key], node) if key in merged else node
        return old.holding(merged)
    if isinstance(old.value, list) and isinstance(new.value, list):
        # A custom step's list may repeat a value on purpose, so only newcomers are compared.
        known = set(map(_fingerprint, old.value))
        return old.holding([*old.value, *(n for n in new.value if _fingerprint(n) not in known)])
    return new


def _merge_mappings(old: Node, new: Node, depth: int) -> Node:
    if not (depth and isinstance(old.value, dict) and isinstance(new.value, dict)):
        return new
    later = {
        key: _merge_mappings(old.value[key], node, depth - 1) if key in old.value else node
        for key, node in new.value.items()
    }
    return old.holding({**old.value, **later})


def _merge_packages(old: list[Node], new: list[Node], without: set[str]) -> list[Node]:
    merged, incoming = _by_package(old), _by_package(new)
    for package, items in list(merged.items()):
        if without and without & _names(items[0]):
            if package in incoming:
                merged[package] = []  # named again: it keeps its place and loses its version
            else:
                del merged[package]
    for package, items in incoming.items():
        if not merged.get(package) or any(map(_has_version, items)):
            merged[package] = items
    return [item for items in merged.values() for item in items]


def _by_package(items: list[Node]) -> dict[Hashable, list[Node]]:
    """One layer may ask for several versions of a package, as for kernels."""
    packages: dict[Hashable, dict[Hashable, Node]] = {}
    for item in items:
        fields = _fields(item)
        version = fields.pop("version", None) or fields.pop("sha256", None)
        if isinstance(file := fields.get("file"), str):
            fields["file"] = os.path.normpath(os.path.join(item.source.directory, file))
        packages.setdefault(frozenset(fields.items()), {}).setdefault(version, item)
    return {
        package: [item for version, item in versions.items() if version is not None]
        or [versions[None]]
        for package, versions in packages.items()
    }


def _fields(item: Node) -> dict[str, Hashable]:
    written = item.value if isinstance(item.value, dict) else {"name": item}
    fields = {key: _fingerprint(node) for key, node in written.items() if node.value is not None}
    if isinstance(name := fields.get("name"), str):
        kind, target, version = spellings.read(name)
        del fields["name"]
        fields.setdefault(kind, target)
        if version:
            fields["version"] = (version, fields.get("version"))
    return fields


def _has_version(item: Node) -> bool:
    return not _fields(item).keys().isdisjoint(("version", "sha256"))


def _names(item: Node) -> set[str]:
    """The words by which `without` can drop an item."""
    data: Any = plain(item)
    words = (
        [data.get(key) for key in ("name", "file", "group", "url")]
        if isinstance(data, dict)
        else [data]
    )
    if isinstance(words[0], dict):
        words = list(words[0].values())
    typed = {word for word in words if isinstance(word, str)}
    return typed | {spellings.read(word).target for word in typed}
