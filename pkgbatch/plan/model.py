"""Defines `Plan`, which holds valid states and the rule for ordering them."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal, Optional

from pydantic import BeforeValidator, Field, SkipValidation, model_validator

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
    """A plan of states raises `PlanError` for unknown requisites, cycles and contradictions."""

    states: tuple[Annotated[SkipValidation[State], BeforeValidator(_state)], ...] = ()
    order: Order = Field(default="graph", description="declared: no state moves across a step.")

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
        """The graph says which states wait for which."""
        # The cached graph may be stale, since `model_copy` can change the fields.
        graph: Optional[Graph] = self.__dict__.get("_cached_graph")
        declared = self.order == "declared"
        if not graph or graph.states is not self.states or graph.declared_order != declared:
            graph = self.__dict__["_cached_graph"] = Graph(self.states, declared)
        return graph

    @property
    def warnings(self) -> tuple[str, ...]:
        """Loading may warn, for example of a custom step that two environments define."""
        return tuple(self.__dict__.get("_warnings", ()))

    @property
    def inputs(self) -> tuple[str, ...]:
        """These are the files that the plan was loaded from, and those that hold its secrets."""
        secrets = (secret for state in self.states for _, secret in secrets_in(state))
        references = (secret for secret in secrets if isinstance(secret, SecretReference))
        files = (reference.source for reference in references if reference.key == "from_file")
        return tuple(dict.fromkeys([*self.__dict__.get("_files", ()), *files]))

    def origin(self, state_id: str, *path: Any) -> Optional[Origin]:
        """Returns where a state, or a value in it such as `"packages", 0`, was written."""
        node = self.graph.position.get(state_id)
        return None if node is None else self.states[node].origin(*path)

    def expect_steps(self, functions: Collection[str] = ()) -> None:
        """Raises `PlanError` if a `use` names neither a step file nor one of these functions."""
        if problems := list(missing_steps(self.states, functions)):
            raise PlanError(problems)


def unchecked_plan(
    states: Sequence[State], order: Order, warnings: Sequence[str], files: Sequence[str]
) -> Plan:
    """Builds a plan for the loader, which checks it later, to report all problems at once."""
    plan = Plan.model_construct(states=tuple(states), order=order)
    # Unlike pydantic's private attributes, these take no part in comparing two plans.
    plan.__dict__.update(_warnings=warnings, _files=files)
    return plan
