"""Keeps the file and the line of each value of a plan, for messages and relative paths."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Union

from pkgbatch.errors import Origin

KeyPath = tuple[Union[str, int], ...]


class Document(NamedTuple):
    name: str
    directory: str
    """The document's relative paths start from here."""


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


class Placement(NamedTuple):
    """A loaded state keeps its placement, so that it means the same outside its plan."""

    node: Node
    step_files: Mapping[str, str]
