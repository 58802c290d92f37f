"""Keeps the file and the line of each value of a plan, for messages and relative paths."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Union

from pkgbatch.errors import Origin

KeyPath = tuple[Union[str, int], ...]


class Document(NamedTuple):
    name: str
    directory: str
    """The document's relative paths start from here."""


class Unquoted(str):
    """An unquoted scalar stays text, so that `1.10` and `no` survive, until `typed` is called."""

    __slots__ = ()

    def typed(self) -> object:
        raise NotImplementedError


class Node(NamedTuple):
    """A node holds a scalar, or a list or dict of nodes. A dict's value has its key's line."""

    value: Any
    document: Document
    line: int

    @property
    def origin(self) -> Origin:
        return Origin(self.document.name, self.line)

    def holding(self, value: Any) -> Node:
        """Returns a node with another value and the same origin."""
        return Node(value, self.document, self.line)

    def at(self, path: KeyPath) -> Node:
        """Follows a path of keys and indexes, and returns the deepest node on it that exists."""
        node = self
        for key in path:
            if isinstance(node.value, dict) and key in node.value:  # noqa: SIM114
                node = node.value[key]
            elif isinstance(node.value, list) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
        return node


def node_of(data: object, directory: str = os.curdir) -> Node:
    """Returns the tree of data that was built in code, and so has no file and no lines."""
    document = Document("", directory)

    def wrap(value: object) -> Node:
        if isinstance(value, Mapping):
            value = {str(key): wrap(child) for key, child in value.items()}
        elif isinstance(value, (list, tuple)):
            value = list(map(wrap, value))
        return Node(value, document, 0)

    return wrap(data)


def plain(node: Node, *, typed: bool = False) -> Any:
    """Returns the data without its origins. With `typed`, unquoted scalars get their types."""
    value = node.value
    if isinstance(value, dict):
        return {str(key): plain(child, typed=typed) for key, child in value.items()}
    if isinstance(value, list):
        return [plain(child, typed=typed) for child in value]
    if isinstance(value, Unquoted):
        return value.typed() if typed else str(value)
    return value


class Placement(NamedTuple):
    """A loaded state keeps its placement, so that it means the same outside its plan."""

    node: Node
    step_files: Mapping[str, str]
