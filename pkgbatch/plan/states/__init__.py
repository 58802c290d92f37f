"""This package has a model for each kind of state. `State` is the one list of the kinds."""

from collections.abc import Mapping
from typing import Any, Union, get_args

from pkgbatch.plan.states.architecture import ArchitectureState
from pkgbatch.plan.states.items import Package
from pkgbatch.plan.states.module import ModuleState
from pkgbatch.plan.states.packages import PackageState
from pkgbatch.plan.states.repository import RepositoryState
from pkgbatch.plan.states.step import Step

__all__ = [
    "KINDS",
    "ArchitectureState",
    "LoneState",
    "ModuleState",
    "Package",
    "PackageState",
    "RepositoryState",
    "State",
    "Step",
    "kind_of",
]

LoneState = Union[RepositoryState, ModuleState, Step, ArchitectureState]
"""These kinds of state run alone, outside any batch."""
State = Union[PackageState, LoneState]
KINDS: tuple[type[State], ...] = get_args(State)


def kind_of(fields: Mapping[str, Any]) -> type[State]:
    """Returns the model for a written state, which its keys decide."""
    for kind in KINDS:
        if fields.keys() & kind.keys_of_kind:
            return kind
    return KINDS[0]  # Validating it as a package state will say what is missing.
