"""Values that remember where they were written."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Union

from pkgbatch.errors import Origin

KeyPath = tuple[Union[str, int], ...]


class Document(NamedTuple):
    name: str
    directory: str
    """What its relative paths are relative to."""


class Node(NamedTuple):
    """A scalar, a list of nodes or a dict of nodes. A dict's value is on the line of its key."""

    value: Any
    document: Document
    line: int

    @property
    def origin(self) -> Origin:
        return Origin(self.document.name, self.line)

    def holding(self, value: Any) -> Node:
        return Node(value, self.document, self.line)

    def at(self, path: KeyPath) -> Node:
        """The deepest node on the path that exists."""
        node = self
        for key in path:
            if isinstance(node.value, dict) and key in node.value:  # noqa: SIM114
                node = node.value[key]
            elif isinstance(node.value, list) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
        return node


class Placement(NamedTuple):
    """What a loaded state needs in order to mean the same outside its plan."""

    node: Node
    step_files: Mapping[str, str]
