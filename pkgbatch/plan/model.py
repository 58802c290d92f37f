"""The plan: valid states in order, and where they came from."""

import os
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Annotated, Any, Literal, Optional, cast

from pydantic import BeforeValidator, Field, PrivateAttr, SkipValidation, model_validator

from pkgbatch.errors import Origin, PlanError, Problem
from pkgbatch.plan.checks import Flaw, KeyPath, structural_flaws
from pkgbatch.plan.constraints import plainly_disjoint
from pkgbatch.plan.contradictions import Disjoint, Mention, contradictions
from pkgbatch.plan.graph import Graph
from pkgbatch.plan.sources import Node
from pkgbatch.plan.states import FAMILIES, PackageState, State, Step, Strict, kind_of
from pkgbatch.text import quote

Order = Literal["graph", "declared"]

MAX_PROBLEMS = 200


def _state(value: Any) -> State:
    if isinstance(value, (PackageState, Step)):
        return value
    return (kind_of(value) if isinstance(value, dict) else PackageState).model_validate(value)


class Plan(Strict):
    """States and their order. Unknown requisites, cycles and contradictions raise `PlanError`."""

    states: tuple[Annotated[SkipValidation[State], BeforeValidator(_state)], ...] = ()
    order: Order = Field(default="graph", description="declared: no state moves across a step.")

    _written: dict[str, Node] = PrivateAttr(default_factory=dict)
    _step_files: dict[str, str] = PrivateAttr(default_factory=dict)
    _warnings: tuple[str, ...] = PrivateAttr(default=())

    @model_validator(mode="after")
    def _check(self) -> "Plan":
        if problems := self._problems(self._graph.position):
            raise PlanError(problems)
        return self

    @property
    def _graph(self) -> Graph:
        # `model_copy` may have changed the fields under the cached one.
        graph, declared = self.__dict__.get("_cached_graph"), self.order == "declared"
        if not graph or graph.states is not self.states or graph.declared_order != declared:
            graph = self.__dict__["_cached_graph"] = Graph(self.states, declared)
        return cast(Graph, graph)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What loading noticed, such as a custom step that two environments define."""
        return self._warnings

    def origin(self, state_id: str, *path: Any) -> Optional[Origin]:
        """Where a state, or a value in it such as `"packages", 0`, was written."""
        node = self._written.get(state_id)
        return node.at(path).origin if node else None

    def _directory(self, state_id: str, path: KeyPath) -> str:
        """What a relative path at this place is relative to."""
        node = self._written.get(state_id)
        return node.at(path).source.directory if node else os.getcwd()

    def _problems(self, ids: Collection[str]) -> list[Problem]:
        flaws = islice(structural_flaws(self._graph, ids), MAX_PROBLEMS)
        problems = [self._locate(flaw) for flaw in flaws]
        for family in FAMILIES:
            problems += self._contradictions(family, plainly_disjoint)
        return list(dict.fromkeys(problems))

    def _locate(self, flaw: Flaw) -> Problem:
        message = f"state {quote(flaw.state)}: {flaw.message}"
        return Problem(self.origin(flaw.state, *flaw.path), message)

    def _contradictions(self, family: str, disjoint: Disjoint) -> Iterator[Problem]:
        for first, second in islice(contradictions(self._graph, family, disjoint), MAX_PROBLEMS):
            (earlier, there), (later, here) = self._describe(first), self._describe(second)
            yield Problem(
                here,
                f"{later}, but {earlier}{f' ({there})' if there else ''}, "
                "and no requisite orders the two",
            )

    def _describe(self, mention: Mention) -> tuple[str, Optional[Origin]]:
        state = self.states[mention.node]
        assert isinstance(state, PackageState)
        hold = {True: " and held", False: " and not held", None: ""}[state.hold]
        wish = f"state {quote(state.id)} wants {state.packages[mention.item]} {state.ensure}{hold}"
        return wish, self.origin(state.id, "packages", mention.item)
