"""The plan: valid states in order."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal, Optional, cast

from pydantic import BeforeValidator, Field, PrivateAttr, SkipValidation, model_validator

from pkgbatch.errors import Origin, PlanError
from pkgbatch.plan.checks import missing_steps, problems_of
from pkgbatch.plan.graph import Graph
from pkgbatch.plan.secrets import SecretReference, secrets_in
from pkgbatch.plan.states import KINDS, PackageState, State, kind_of
from pkgbatch.plan.states.base import placed_like
from pkgbatch.plan.states.packages import DEFAULTS, with_defaults
from pkgbatch.plan.strict import Strict

Order = Literal["graph", "declared"]


def _state(value: Any) -> State:
    if isinstance(value, KINDS):
        return value
    return kind_of(value if isinstance(value, dict) else {}).model_validate(value)


def _with_defaults(state: Any, defaults: dict[str, Any]) -> Any:
    if isinstance(state, PackageState):
        written = {key: getattr(state, key) for key in state.model_fields_set}
        return placed_like(state, PackageState.model_validate(with_defaults(written, defaults)))
    return with_defaults(state, defaults) if isinstance(state, dict) else state


class Plan(Strict):
    """States and their order. Unknown requisites, cycles and contradictions raise `PlanError`."""

    states: tuple[Annotated[SkipValidation[State], BeforeValidator(_state)], ...] = ()
    order: Order = Field(default="graph", description="declared: no state moves across a step.")

    _warnings: tuple[str, ...] = PrivateAttr(default=())

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, value: Any) -> Any:
        if not isinstance(value, dict) or "defaults" not in value:
            return value
        fields = dict(value)
        defaults = fields.pop("defaults") or {}
        for key in defaults.keys() - set(DEFAULTS):
            raise ValueError(f"defaults has no key {key!r}; it has {', '.join(DEFAULTS)}")
        fields["states"] = [_with_defaults(state, defaults) for state in fields.get("states", ())]
        return fields

    @model_validator(mode="after")
    def _check(self) -> "Plan":
        if problems := problems_of(self.graph, self.graph.position):
            raise PlanError(problems)
        return self

    @property
    def graph(self) -> Graph:
        """Who waits for whom."""
        # `model_copy` may have changed the fields under the cached one.
        graph, declared = self.__dict__.get("_cached_graph"), self.order == "declared"
        if not graph or graph.states is not self.states or graph.declared_order != declared:
            graph = self.__dict__["_cached_graph"] = Graph(self.states, declared)
        return cast(Graph, graph)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What loading noticed, such as a custom step that two environments define."""
        return self._warnings

    @property
    def inputs(self) -> tuple[str, ...]:
        """The files that it was loaded from, and those that its secrets are in."""
        secrets = (secret for state in self.states for _, secret in secrets_in(state))
        files = (
            s.source for s in secrets if isinstance(s, SecretReference) and s.key == "from_file"
        )
        return tuple(dict.fromkeys([*self.__dict__.get("_files", ()), *files]))

    def origin(self, state_id: str, *path: Any) -> Optional[Origin]:
        """Where a state, or a value in it such as `"packages", 0`, was written."""
        node = self.graph.position.get(state_id)
        return None if node is None else self.states[node].origin(*path)

    def expect_steps(self, functions: Collection[str] = ()) -> None:
        """Raise `PlanError` for each `use` that neither a step file nor these names serve."""
        if problems := list(missing_steps(self.states, functions)):
            raise PlanError(problems)


def unchecked_plan(
    states: Sequence[State], order: Order, warnings: Sequence[str], files: Sequence[str]
) -> Plan:
    """For the loader, which reports the plan's problems together with its own."""
    plan = Plan.model_construct(states=tuple(states), order=order)
    plan._warnings = tuple(warnings)
    plan.__dict__["_files"] = tuple(files)  # A private attribute would be compared.
    return plan
