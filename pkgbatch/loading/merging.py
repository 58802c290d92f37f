"""Merges what several layers say of one state. Merging a layer twice changes nothing.

Lists are joined, some mappings merge key by key, and any other later value wins. A layer can drop
inherited packages with `without`, or discard all earlier layers with `merge: replace`.
"""

from __future__ import annotations

import os
from collections.abc import Hashable
from itertools import takewhile
from typing import Any

from pkgbatch.errors import Problem
from pkgbatch.loading.layers import LIST_KEYS
from pkgbatch.plan import spellings
from pkgbatch.plan.origins import Node, plain
from pkgbatch.text import quote, suggestion

_MAPPING_DEPTHS = {"debconf": 1, "env": 1, "repository": 2}
"""Mappings merge to this depth. Below it a later value wins, so a new address replaces the old."""
_MAX_HINTS = 20


def in_force(layers: list[Node], problems: list[Problem]) -> list[Node]:
    """Returns those of a state's layers that no `merge: replace` has discarded."""
    replacing = [place for place, layer in enumerate(layers) if _replaces(layer, problems)]
    return layers[replacing[-1] :] if replacing else layers


def merge_state(layers: list[Node], warnings: list[str]) -> Node:
    """Returns one state made of what its layers say. Each layer is read only once."""
    fields = {}
    for key, nodes in _by_key(layers).items():
        if key == "packages":
            fields[key] = nodes[0]  # This keeps the origin. The items are merged below.
        elif key in LIST_KEYS:
            fields[key] = nodes[0].holding(_join(nodes))
        elif key == "with":
            fields[key] = _merge_deeply(nodes)
        else:
            fields[key] = _merge_mappings(nodes, _MAPPING_DEPTHS.get(key, 0))
    packages = _MergedItems(warnings, by_name="without" in fields)
    for own in (layer.value for layer in layers):
        added = own["packages"].value if "packages" in own else []
        packages.add(added, without=own["without"].value if "without" in own else [])
    if "packages" in fields:
        fields["packages"] = fields["packages"].holding(packages.items())
    return layers[0].holding({k: v for k, v in fields.items() if k not in ("merge", "without")})


def _replaces(layer: Node, problems: list[Problem]) -> bool:
    mode = layer.value.get("merge")
    if mode and mode.value not in (None, "replace"):
        problems.append(Problem(mode.origin, "merge can only be 'replace'"))
    return bool(mode and mode.value == "replace")


def _by_key(mappings: list[Node]) -> dict[str, list[Node]]:
    children: dict[str, list[Node]] = {}
    for mapping in mappings:
        for key, node in mapping.value.items():
            children.setdefault(key, []).append(node)
    return children


def _join(lists: list[Node]) -> list[Node]:
    distinct: dict[Hashable, Node] = {}
    for item in (item for node in lists for item in node.value):
        distinct.setdefault(_hashable(item), item)
    return list(distinct.values())


def _hashable(node: Node) -> Hashable:
    value = node.value
    if isinstance(value, dict):
        return frozenset((key, _hashable(child)) for key, child in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _trailing(nodes: list[Node], kind: type) -> list[Node]:
    """Returns the last nodes that hold this type. A value of another type replaces all before."""
    return list(takewhile(lambda node: isinstance(node.value, kind), reversed(nodes)))[::-1]


def _merge_deeply(nodes: list[Node]) -> Node:
    if len(mappings := _trailing(nodes, dict)) > 1:
        return mappings[0].holding({k: _merge_deeply(v) for k, v in _by_key(mappings).items()})
    if len(lists := _trailing(nodes, list)) > 1:
        # A custom step's list may repeat a value on purpose, so only newcomers are compared.
        items: list[Node] = []
        known: set[Hashable] = set()
        for node in lists:
            items += [item for item in node.value if _hashable(item) not in known]
            known.update(map(_hashable, node.value))
        return lists[0].holding(items)
    return nodes[-1]


def _merge_mappings(nodes: list[Node], depth: int) -> Node:
    if not depth or len(mappings := _trailing(nodes, dict)) < 2:
        return nodes[-1]
    children = _by_key(mappings).items()
    return mappings[0].holding({key: _merge_mappings(own, depth - 1) for key, own in children})


class _MergedItems:
    """This holds a state's items, while one layer after another adds and removes some."""

    def __init__(self, warnings: list[str], *, by_name: bool) -> None:
        self._warnings = warnings
        self._is_indexed = by_name  # Only `without` needs the index by name.
        self._items: dict[Hashable, list[Node]] = {}
        self._by_name: dict[str, set[Hashable]] = {}

    def items(self) -> list[Node]:
        return [item for items in self._items.values() for item in items]

    def add(self, items: list[Node], without: list[Node]) -> None:
        incoming = _by_package(items)
        for package in {package for name in without for package in self._inherited(name)}:
            self._set(package, [])  # If it is named again, it keeps its place but not its version.
            if package not in incoming:
                del self._items[package]
        for package, own in incoming.items():
            # A bare name keeps the inherited version.
            if not self._items.get(package) or any(map(_has_version, own)):
                self._set(package, own)

    def _inherited(self, name: Node) -> set[Hashable]:
        if name.value not in self._by_name:
            # Hints are limited, since each one searches through all the names.
            hint = suggestion(name.value, self._by_name) if len(self._warnings) < _MAX_HINTS else ""
            message = f"without: the state does not inherit {quote(name.value)}{hint}"
            self._warnings.append(f"{name.origin}: {message}")
        return self._by_name.get(name.value, set())

    def _set(self, package: Hashable, items: list[Node]) -> None:
        old, self._items[package] = self._items.get(package, []), items
        if self._is_indexed:
            for name in {name for item in old for name in _names(item)}:
                self._by_name[name].remove(package)
                if not self._by_name[name]:
                    del self._by_name[name]
            for name in {name for item in items for name in _names(item)}:
                self._by_name.setdefault(name, set()).add(package)


def _by_package(items: list[Node]) -> dict[Hashable, list[Node]]:
    """Groups items by package. One layer may ask for several versions of one, as for kernels."""
    packages: dict[Hashable, dict[Hashable, Node]] = {}
    for item in items:
        fields = _fields(item)
        version = fields.pop("version", None) or fields.pop("sha256", None)
        if isinstance(file := fields.get("file"), str):
            fields["file"] = os.path.normpath(os.path.join(item.document.directory, file))
        packages.setdefault(frozenset(fields.items()), {}).setdefault(version, item)
    for versions in packages.values():
        if len(versions) > 1:
            versions.pop(None, None)  # A bare name adds nothing to an item with a version.
    return {package: list(versions.values()) for package, versions in packages.items()}


def _fields(item: Node) -> dict[str, Hashable]:
    """Returns an item's fields in a form that does not depend on how the item was spelt."""
    written = item.value if isinstance(item.value, dict) else {"name": item}
    fields = {key: _hashable(node) for key, node in written.items() if node.value is not None}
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
    """Returns the words by which `without` can drop an item."""
    data: Any = plain(item)
    keys = ("name", "file", "group", "url")
    words = [data.get(key) for key in keys] if isinstance(data, dict) else [data]
    if isinstance(words[0], dict):
        words = list(words[0].values())
    typed = {word for word in words if isinstance(word, str)}
    return typed | {spellings.read(word).target for word in typed}
