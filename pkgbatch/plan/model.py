"""Defines `Plan`, which holds valid states and the rule for ordering them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, Optional

from pydantic import BeforeValidator, Field, SkipValidation, ValidationInfo, model_validator

from pkgbatch.errors import Origin, PlanError
from pkgbatch.plan.checks import missing_steps, problems_of
from pkgbatch.plan.graph import Graph
from pkgbatch.plan.secrets import SecretReference, secrets_in
from pkgbatch.plan.states import PackageState, State
from pkgbatch.plan.states.base import placed_like, variables_of
from pkgbatch.plan.states.packages import DEFAULTS, with_defaults
from pkgbatch.plan.strict import Strict
from pkgbatch.plan.variables import Variables, checked_name, checked_value
from pkgbatch.plan.written import shorthand_states, state_of

Order = Literal["graph", "declared"]
_SHORTHANDS = ("defaults", "packages", "architectures")


def _variables(written: object) -> dict[str, str]:
    if not isinstance(written, Mapping):
        raise ValueError("vars must be a mapping")
    return {checked_name(name): checked_value(value) for name, value in written.items()}


def _state(value: Any, info: ValidationInfo) -> State:
    return state_of(value, Variables(info.data.get("vars")))


def _with_defaults(state: Any, defaults: dict[str, Any]) -> Any:
    if isinstance(state, str):
        state = state_of(state, Variables())
    if isinstance(state, PackageState):
        written = {key: getattr(state, key) for key in state.model_fields_set}
        return placed_like(state, PackageState.model_validate(with_defaults(written, defaults)))
    return with_defaults(state, defaults) if isinstance(state, dict) else state


class Plan(Strict):
    """A plan of states raises `PlanError` for unknown requisites, cycles and contradictions."""

    vars: Annotated[dict[str, str], BeforeValidator(_variables)] = Field(default_factory=dict)
    """A loaded plan keeps only those that a `when` reads. The others are filled in already."""
    states: tuple[Annotated[SkipValidation[State], BeforeValidator(_state)], ...] = ()
    order: Order = Field(default="graph", description="declared: no state moves across a step.")

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthands(cls, value: Any) -> Any:
        if not isinstance(value, dict) or value.keys().isdisjoint(_SHORTHANDS):
            return value
        fields = {key: own for key, own in value.items() if key not in _SHORTHANDS}
        states = list(value.get("states", ()))
        if "packages" in value:
            states = [*shorthand_states(value["packages"]), *states]
        if "architectures" in value:
            states.insert(0, {"id": "architectures", "architectures": value["architectures"]})
        defaults = value.get("defaults") or {}
        for key in defaults.keys() - set(DEFAULTS):
            raise ValueError(f"defaults has no key {key!r}; it has {', '.join(DEFAULTS)}")
        return {
            **fields,
            "states": [_with_defaults(s, defaults) if defaults else s for s in states],
        }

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
        if problems := list(missing_steps(self.graph.applicable, functions)):
            raise PlanError(problems)


def unchecked_plan(
    states: Sequence[State], order: Order, warnings: Sequence[str], files: Sequence[str]
) -> Plan:
    """Builds a plan for the loader, which checks it later, to report all problems at once."""
    given = ((name, variables_of(state).given.get(name)) for state in states for name in state.when)
    read = {name: value for name, value in given if value is not None}
    fields: dict[str, Any] = {"states": tuple(states), "order": order, "vars": read}
    plan = Plan.model_construct({"states", "order", *(["vars"] if read else [])}, **fields)
    # Unlike pydantic's private attributes, these take no part in comparing two plans.
    plan.__dict__.update(_warnings=warnings, _files=files)
    return plan
