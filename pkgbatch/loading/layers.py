"""Reads one file's tree as a layer of a plan, and expands its shorthands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pkgbatch.errors import Problem
from pkgbatch.plan.origins import Node, plain
from pkgbatch.plan.states.base import REQUISITES, REVERSE_REQUISITES
from pkgbatch.plan.states.items import name_and_version
from pkgbatch.plan.states.packages import DEFAULTS
from pkgbatch.plan.variables import BUILT_IN, checked_name, checked_value
from pkgbatch.plan.written import SHORTHAND_IDS
from pkgbatch.text import quote, suggestion

KEYS = ("$schema", "architectures", "defaults", "include", "order", "packages", "states", "vars")
LIST_KEYS = frozenset(
    (*REQUISITES, *REVERSE_REQUISITES, "packages", "without", "exclude", "architectures")
)
_FORM = "a plan looks like `packages: [jq, tree]`"
_FROM_CLOUD_INIT = {
    "package_update": "leave it out, since metadata is refreshed when need be",
    "package_upgrade": "write the state `{id: patch, upgrade: all}`",
    "package_reboot_if_required": "read reboot_required in the report",
    "runcmd": "write a state like `{id: start, run: COMMAND}`",
    **dict.fromkeys(("apt", "yum_repos"), "write a state with `repository`"),
}


class Layer(NamedTuple):
    includes: list[Node]
    order: Node | None
    states: list[Node]
    """Each state is a dict with an `id`, and has a list under every key of `LIST_KEYS`."""
    defaults: Mapping[str, Node] = {}
    variables: Mapping[str, Node] = {}
    """Each holds text, or None if a later layer or `--set` must give the value."""


class LayerReader:
    def __init__(self, problems: list[Problem]) -> None:
        self._problems = problems
        self._lists: dict[int, list[Node]] = {}

    def read(self, root: Node) -> Layer:
        top = root.value
        if not isinstance(top, dict):
            if top is not None:
                form = "a plan is a mapping with keys such as states and packages"
                self._complain(root, f"{form}; for a list of names, use --packages-from")
            return Layer([], None, [])
        states: list[Node] = []
        for key, node in top.items():
            if key == "packages":
                states += self._shorthand(node)
            elif key == "states":
                states += self._list(node, "states")
            elif key == "architectures":
                states.append(node.holding({"id": node.holding(key), key: node}))
            elif key not in KEYS and not key.startswith("x-"):
                self._complain(node, f"unknown key {quote(key)}{_hint(key, top)}")
        includes = self._texts(top["include"], "include") if "include" in top else []
        defaults = dict(self._defaults(top["defaults"])) if "defaults" in top else {}
        variables = dict(self._variables(top["vars"])) if "vars" in top else {}
        with_ids = list(self._states_with_ids(states))
        return Layer(includes, top.get("order"), with_ids, defaults, variables)

    def _variables(self, node: Node) -> Iterator[tuple[str, Node]]:
        if not isinstance(node.value, dict) and node.value is not None:
            self._complain(node, "vars must be a mapping, such as {major: 16}")
            return
        for name, written in (node.value or {}).items():
            try:
                yield checked_name(name), written.holding(_value_of(name, written.value))
            except ValueError as error:
                self._complain(written, f"vars: {error}")
                yield name, written.holding("0")  # Its uses would be called unknown otherwise.

    def _defaults(self, node: Node) -> Iterator[tuple[str, Node]]:
        if not isinstance(node.value, dict) and node.value is not None:
            self._complain(node, "defaults must be a mapping")
            return
        for key, value in (node.value or {}).items():
            if key in DEFAULTS:
                yield key, value
            else:
                hint = suggestion(key, DEFAULTS) or f" (it has {', '.join(DEFAULTS)})"
                self._complain(value, f"defaults has no key {quote(key)}{hint}")

    def _shorthand(self, node: Node) -> Iterator[Node]:
        """Yields the states that the top-level key `packages` stands for."""
        parts = node.value if isinstance(node.value, dict) else {}
        if not parts.keys() & SHORTHAND_IDS.keys():
            nested = [key for key, part in parts.items() if isinstance(part.value, (dict, list))]
            if nested:
                form = "write `packages: {install: [jq], remove: [telnet]}`"
                self._complain(parts[nested[0]], f"packages has no part {quote(nested[0])}; {form}")
                return
            parts = {"install": node}
        for key, part in parts.items():
            if key not in SHORTHAND_IDS:
                hint = suggestion(key, SHORTHAND_IDS)
                self._complain(part, f"unknown key {quote(key)} beside install and remove{hint}")
                continue
            state = {"id": part.holding(SHORTHAND_IDS[key]), "packages": part}
            if key == "remove":
                state["ensure"] = part.holding("removed")
            yield part.holding(state)

    def _states_with_ids(self, states: list[Node]) -> Iterator[Node]:
        seen: dict[str, Node] = {}
        for state in states:
            if not isinstance(state.value, dict):
                self._complain(state, "a state is a mapping with an id")
            elif "id" not in state.value:
                self._complain(state, "this state has no id")
            elif not isinstance((name := state.value["id"]).value, str):
                self._complain(name, "an id must be text")
            elif (first := seen.get(name.value)) is not None:
                message = f"duplicate id {quote(name.value)}, first used on line {first.line}"
                self._complain(name, message)
            else:
                seen[name.value] = name
                yield state.holding({k: self._field(k, v) for k, v in state.value.items()})

    def _field(self, key: str, node: Node) -> Node:
        if key == "packages":  # YAML aliases may share one long list, which is read only once.
            if id(node.value) not in self._lists or not isinstance(node.value, (list, dict)):
                self._lists[id(node.value)] = self._packages(node)
            return node.holding(self._lists[id(node.value)])
        return node.holding(self._texts(node, key)) if key in LIST_KEYS else node

    def _packages(self, node: Node) -> list[Node]:
        if not isinstance(node.value, dict):
            return list(map(_expand_pair, self._list(node, "packages")))
        return [
            version.holding({"name": version.holding(name), "version": version})
            for name, version in node.value.items()
        ]

    def _list(self, node: Node, key: str) -> list[Node]:
        if isinstance(node.value, list):
            return node.value
        if isinstance(node.value, str):
            return [node]
        if node.value is not None:
            self._complain(node, f"{key} must be a list")
        return []

    def _texts(self, node: Node, key: str) -> list[Node]:
        items = self._list(node, key)
        for item in items:
            if not isinstance(item.value, str):
                self._complain(item, f"each item of {key} must be text")
        return [item for item in items if isinstance(item.value, str)]

    def _complain(self, node: Node, message: str) -> None:
        self._problems.append(Problem(node.origin, message))


def _value_of(name: str, written: object) -> str | None:
    if name in BUILT_IN:  # Any layer's `when` would silently come to mean something else.
        raise ValueError(f"{name} is built in; choose another name, or override it with --set")
    try:
        return None if written is None else checked_value(written)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None


def _hint(key: str, top: Mapping[str, Node]) -> str:
    if key in _FROM_CLOUD_INIT:
        return f", which is cloud-init's; {_FROM_CLOUD_INIT[key]}"
    return suggestion(key, KEYS) or (f"; {_FORM}" if top.keys().isdisjoint(KEYS) else "")


def _expand_pair(item: Node) -> Node:
    if isinstance(item.value, str) or not (pair := name_and_version(plain(item))):
        return item
    name, version = item.value if isinstance(item.value, list) else map(item.holding, pair)
    return item.holding({"name": name, "version": version})
