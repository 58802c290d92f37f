"""Builds a tree of `Node`s from the events of the JSON parser or the YAML parser."""

from __future__ import annotations

from typing import Any

from pkgbatch.errors import Origin, Problem
from pkgbatch.loading.limits import MAX_DEPTH, refuse, refuse_depth
from pkgbatch.plan.origins import Document, Node
from pkgbatch.text import quote


class TreeBuilder:
    def __init__(self, document: Document, problems: list[Problem]) -> None:
        self.document = document
        self.problems = problems
        self.root = Node(None, document, 1)
        self._open: list[Any] = []  # These lists and dicts have started, but not yet ended.
        self._key: Node | None = None  # This key of the innermost dict waits for its value.

    @property
    def depth(self) -> int:
        return len(self._open)

    @property
    def expects_key(self) -> bool:
        return self._key is None and bool(self._open) and isinstance(self._open[-1], dict)

    def start(self, container: dict[str, Node] | list[Node], line: int) -> None:
        if self.depth >= MAX_DEPTH:
            refuse_depth(Origin(self.document.name, line))
        self.add(container, line)
        self._open.append(container)

    def end(self) -> Any:
        return self._open.pop()

    def add(self, value: Any, line: int) -> None:
        if self._key is not None:
            key, self._key = self._key, None
            self._open[-1][key.value] = key.holding(value)
        elif not self._open:
            self.root = Node(value, self.document, line)
        elif isinstance(self._open[-1], list):
            self._open[-1].append(Node(value, self.document, line))
        else:
            self._start_entry(Node(value, self.document, line))

    def _start_entry(self, key: Node) -> None:
        if not isinstance(key.value, str):
            refuse(key.origin, "a key must be text")
        if first := self._open[-1].get(key.value):
            message = f"duplicate key {quote(key.value)}, first written on line {first.line}"
            self.problems.append(Problem(key.origin, message))
        self._key = key
