"""Merges the `vars` of all layers, and then fills them in before the states are merged."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from pkgbatch.errors import Problem
from pkgbatch.plan.origins import Node, node_of, plain
from pkgbatch.plan.substitution import Substitution
from pkgbatch.plan.variables import BUILT_IN, Variables, checked_name, checked_value
from pkgbatch.plan.written import is_ruled_out
from pkgbatch.text import suggestion


class FilledIn(NamedTuple):
    layers: dict[str, list[Node]]
    """Maps each state's id to what its layers say."""
    defaults: dict[str, Node]
    variables: Variables


class LayeredVariables:
    def __init__(self, problems: list[Problem], warnings: list[str]) -> None:
        self._problems = problems
        self._warnings = warnings
        self._defined: dict[str, Node] = {}

    def add(self, variables: Mapping[str, Node]) -> None:
        """A layer that only asks for a value keeps the one that it inherits."""
        for name, node in variables.items():
            if node.value is not None or name not in self._defined:
                self._defined[name] = node

    def fill_in(
        self,
        layers: Mapping[str, list[Node]],
        defaults: Mapping[str, Node],
        overrides: Mapping[str, str],
    ) -> FilledIn:
        values = {name: node.value for name, node in self._defined.items()}
        variables = Variables({**values, **dict(self._checked(overrides))})
        substitution = Substitution(variables, self._problems)
        filled = {}
        for name, own in layers.items():
            conditions = [plain(layer.value["when"]) for layer in own if "when" in layer.value]
            is_skipped = bool(conditions) and is_ruled_out(conditions[-1], variables)
            substitution.used.update(*(c for c in conditions if isinstance(c, dict)))
            filled[name] = [substitution.of_state(node, is_skipped=is_skipped) for node in own]
        shared = substitution.of_state(node_of(None).holding(dict(defaults))).value
        self._require_known(overrides, substitution.used)
        self._warn_of_nesting(variables)
        return FilledIn(filled, shared, variables)

    def _checked(self, overrides: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        for name, value in overrides.items():
            try:
                yield checked_name(name), checked_value(value)
            except ValueError as error:
                self._problems.append(Problem(None, f"--set {name}: {error}"))

    def _require_known(self, overrides: Collection[str], used: Collection[str]) -> None:
        """A misspelt name would leave the layers' own value in force."""
        known = [*self._defined, *used, *BUILT_IN]
        for name in (name for name in overrides if name not in known):
            message = f"--set {name}: the plan has no such variable{suggestion(name, known)}"
            self._problems.append(Problem(None, message))

    def _warn_of_nesting(self, variables: Variables) -> None:
        for name, node in self._defined.items():
            value = variables.value(name) or ""
            inner = value.partition("${")[2].partition("}")[0]
            if value == node.value and inner in variables:
                cure = f"write ${{{inner}}} beside ${{{name}}}, where that is used"
                self._warnings.append(f"{node.origin}: the value of {name} stays text; {cure}")
