"""This package has a model for each kind of state. `State` is the one list of the kinds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Union, get_args

from pkgbatch.errors import PlanError, Problem
from pkgbatch.plan.states.items import Package
from pkgbatch.plan.states.module import ModuleState
from pkgbatch.plan.states.packages import PackageState
from pkgbatch.plan.states.repository import RepositoryState
from pkgbatch.plan.states.step import Step
from pkgbatch.text import quote

__all__ = [
    "KINDS",
    "LoneState",
    "ModuleState",
    "Package",
    "PackageState",
    "RepositoryState",
    "State",
    "Step",
    "kind_of",
    "package_states",
]

LoneState = Union[RepositoryState, ModuleState, Step]
"""These kinds of state run alone, outside any batch."""
State = Union[PackageState, LoneState]
KINDS: tuple[type[State], ...] = get_args(State)


def kind_of(fields: Mapping[str, Any]) -> type[State]:
    """Returns the model for a written state, which its keys decide."""
    for kind in KINDS:
        if fields.keys() & kind.keys_of_kind:
            return kind
    return KINDS[0]  # Validating it as a package state will say what is missing.


def package_states(given: Iterable[Union[PackageState, Mapping[str, Any]]]) -> list[PackageState]:
    """Raises `ValidationError` for a bad field, and `PlanError` for a repeated id."""
    states = [s if isinstance(s, PackageState) else PackageState.model_validate(s) for s in given]
    if repeated := [name for name, count in Counter(s.id for s in states).items() if count > 1]:
        raise PlanError(Problem(None, f"the id {quote(name)} is used twice") for name in repeated)
    return states
