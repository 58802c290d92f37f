"""Loads layers, with what they include, into one plan."""

from __future__ import annotations

import gc
import os
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Union, get_args

from pkgbatch.errors import Origin, PlanError, Problem
from pkgbatch.loading import documents, name_lists
from pkgbatch.loading.environments import Environments, step_files
from pkgbatch.loading.layered_variables import LayeredVariables
from pkgbatch.loading.layers import Layer, LayerReader
from pkgbatch.loading.limits import MAX_ITEMS, Budget, refuse, require_few_states
from pkgbatch.loading.merging import in_force, merge_state
from pkgbatch.loading.validation import validate_state
from pkgbatch.plan.checks import MAX_PROBLEMS, problems_of
from pkgbatch.plan.model import Order, Plan, unchecked_plan
from pkgbatch.plan.origins import Node, node_of
from pkgbatch.plan.states import State, Step
from pkgbatch.plan.states.base import bind, place
from pkgbatch.plan.states.packages import with_defaults
from pkgbatch.text import quote

Source = Union[str, "os.PathLike[str]", Mapping[str, Any]]
"""A layer comes from the file at a path, or from a mapping with what such a file would hold."""
PlanSource = Union[Plan, Source]


def as_plan(source: PlanSource) -> Plan:
    return source if isinstance(source, Plan) else load(source)


def load(
    *paths: Source,
    tree: str | os.PathLike[str] | None = None,
    env: str | Sequence[str] = (),
    packages_from: Sequence[str | os.PathLike[str]] = (),
    packages: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
) -> Plan:
    """Merges a tree's environments (`base` by default) and then the plan files, in order.

    Each item in the `packages_from` files and in `packages` then adds a state of its own.
    The path `-` is standard input, and a mapping stands for a file's contents. The `variables`
    win over those of every layer. Raises `PlanError` with every problem found.
    """
    chosen = [env] if isinstance(env, str) else env
    if chosen and tree is None:
        raise PlanError([Problem(None, "an environment needs a tree")])
    environments = None if tree is None else Environments(os.fspath(tree), chosen or ["base"])
    loader = _Loader(environments)
    layers = environments.layers() if environments else []
    was_collecting = gc.isenabled()
    gc.disable()  # Loading makes many objects and no garbage, so scanning them is wasted.
    try:
        for path in [*layers, *paths]:
            loader.add(path)
        loader.add_items([os.fspath(path) for path in packages_from], packages)
        return loader.plan(variables or {})
    finally:
        if was_collecting:
            gc.enable()


class _OpenFile(NamedTuple):
    path: str
    real_path: str
    layer: Layer
    includes: Iterator[Node]


class _Loader:
    def __init__(self, environments: Environments | None) -> None:
        self._environments = environments
        self._budget = Budget()
        self._problems: list[Problem] = []
        self._warnings: list[str] = []
        self._lost_a_file = False
        self._merged: set[str] = set()  # These real paths have been merged.
        self._open: set[str] = set()  # These real paths are waiting for their includes.
        self._layers: dict[str, list[Node]] = {}  # This maps an id to what each layer says of it.
        self._states: dict[str, Node] = {}
        self._order: Order = "graph"
        self._defaults: dict[str, Node] = {}
        self._variables = LayeredVariables(self._problems, self._warnings)
        self._item_count = 0
        self._files: list[str] = []
        self._empty: list[Origin] = []

    def add(self, source: Source) -> None:
        """Merges a file after its includes, and only once, as a repeat would undo overrides."""
        stack: list[_OpenFile] = []
        if isinstance(source, Mapping):
            layer = LayerReader(self._problems).read(node_of(source, _working_directory()))
            stack.append(_OpenFile("", "", layer, iter(layer.includes)))
        else:
            self._open_file(os.fspath(source), Origin(os.fspath(source)), stack)
        while stack:
            if include := next(stack[-1].includes, None):
                target = os.path.join(os.path.dirname(stack[-1].path) or ".", include.value)
                if target != "./-":  # A bare "-" would mean standard input.
                    target = target.removeprefix("./")
                self._open_file(target, include.origin, stack)
            else:
                file = stack.pop()
                if file.real_path:
                    self._open.remove(file.real_path)
                    self._merged.add(file.real_path)
                self._merge(file.layer)

    def add_items(self, paths: Sequence[str], items: Sequence[str]) -> None:
        for path in paths:
            try:
                root = name_lists.from_file(path, self._budget)
            except OSError as error:
                refuse(Origin(path), f"cannot read it: {error.strerror}")
            self._files.append(path)
            self._merge(LayerReader(self._problems).read(root))
        if items:
            self._merge(LayerReader(self._problems).read(name_lists.from_items(items)))

    def _open_file(self, path: str, asked_at: Origin, stack: list[_OpenFile]) -> None:
        try:
            real_path = path if path == documents.STDIN else os.path.realpath(path)
            if real_path in self._merged or self._budget.exhausted:
                return
            if real_path in self._open:
                start = [file.real_path for file in stack].index(real_path)
                cycle = [file.path for file in stack[start:]]
                refuse(asked_at, f"include cycle: {' -> '.join([*cycle, path])}")
            if self._environments and (reason := self._environments.why_forbidden(path)):
                refuse(asked_at, reason)
            root = documents.read(path, self._budget, self._problems)
        except (OSError, ValueError) as error:
            what = quote(path, 300) if stack else "it"
            cause = getattr(error, "strerror", None) or error
            self._note_lost_file([Problem(asked_at, f"cannot read {what}: {cause}")])
        except PlanError as error:
            self._note_lost_file(error.problems)
        else:
            self._files.append(path)
            if root.value is None:
                self._empty.append(Origin(root.document.name))
            layer = LayerReader(self._problems).read(root)
            self._open.add(real_path)
            stack.append(_OpenFile(path, real_path, layer, iter(layer.includes)))

    def _note_lost_file(self, problems: Sequence[Problem]) -> None:
        self._problems += problems
        self._lost_a_file = True

    def _merge(self, layer: Layer) -> None:
        if layer.order and layer.order.value in get_args(Order):
            self._order = "declared" if layer.order.value == "declared" else "graph"
        elif layer.order:
            self._problems.append(Problem(layer.order.origin, "order must be graph or declared"))
        self._defaults.update(layer.defaults)
        self._variables.add(layer.variables)
        for state in layer.states:  # This comes first, as aliases make many items of few bytes.
            if packages := state.value.get("packages"):
                self._item_count += len(packages.value)
            if self._item_count > MAX_ITEMS:
                refuse(state.origin, f"the plan is over the limit of {MAX_ITEMS:,} packages")
        for state in layer.states:
            self._layers.setdefault(str(state.value["id"].value), []).append(state)
            require_few_states(len(self._layers), state.origin)

    def plan(self, overrides: Mapping[str, str]) -> Plan:
        problems = self._problems
        layers = {name: in_force(own, problems) for name, own in self._layers.items()}
        earlier = len(problems)
        layers, defaults, variables = self._variables.fill_in(layers, self._defaults, overrides)
        if len(problems) > earlier:  # What could not be filled in would be invalid too.
            raise PlanError(_in_reading_order(problems))
        for name in sorted(layers, key=lambda name: "architectures" not in layers[name][0].value):
            self._states[name] = merge_state(layers[name], self._warnings)
        all_empty = len(self._empty) == len(self._merged)
        if all_empty and not self._states:  # A failed export leaves an empty file.
            cause = "the file is empty; for a plan that does nothing, write `states: []`"
            problems += [Problem(origin, cause) for origin in self._empty]
        states = []
        for own in self._states.values():
            node = own.holding(with_defaults(own.value, defaults)) if defaults else own
            if len(problems) <= MAX_PROBLEMS and (state := validate_state(node, problems)):
                place(state, node)
                bind(state, variables)
                states.append(state)
        self._find_step_files(states)
        read = ["/dev/stdin" if path == documents.STDIN else path for path in self._files]
        plan = unchecked_plan(states, self._order, self._warnings, read)
        if not self._lost_a_file:  # Otherwise each requisite on a lost file would be "unknown".
            problems += problems_of(plan.graph, self._states)
        if problems:
            raise PlanError(_in_reading_order(problems))
        return plan

    def _find_step_files(self, states: Sequence[State]) -> None:
        """Tells each custom step its possible files. Without a tree, those beside it win."""
        custom = [state for state in states if isinstance(state, Step) and state.use]
        directories = dict.fromkeys(step.directory("use") for step in custom)
        files: Mapping[str, Mapping[str, str]]
        if self._environments:
            chosen = self._environments.steps(self._problems, self._warnings)
            files = dict.fromkeys(directories, chosen)
        else:
            beside = {directory: step_files(Path(directory)) for directory in directories}
            anywhere = {name: file for own in beside.values() for name, file in own.items()}
            files = {directory: ChainMap(own, anywhere) for directory, own in beside.items()}
        for step in custom:
            place(step, self._states[step.id], files[step.directory("use")])


def _working_directory() -> str:
    """A layer without relative paths must load even if that directory has been deleted."""
    with suppress(FileNotFoundError):
        return os.getcwd()
    return os.devnull


def _in_reading_order(problems: list[Problem]) -> list[Problem]:
    """Sorts problems by file, in order of first mention, and then by line. Repeats are dropped."""
    origins = {problem: problem.origin or Origin("") for problem in problems}
    ranks = {file: n for n, file in enumerate(dict.fromkeys(o.file for o in origins.values()))}
    ordered = sorted(origins, key=lambda p: (ranks[origins[p].file], origins[p].line))
    if len(ordered) > MAX_PROBLEMS:
        ordered[MAX_PROBLEMS:] = [Problem(None, f"stopped after {MAX_PROBLEMS} problems")]
    return ordered
