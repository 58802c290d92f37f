"""Turns what a program writes, in the shapes that a plan file allows, into states."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Union, cast

from pkgbatch.errors import PlanError, Problem
from pkgbatch.plan.checks import unknown_variables
from pkgbatch.plan.origins import node_of, plain
from pkgbatch.plan.states import KINDS, PackageState, State, kind_of
from pkgbatch.plan.states.base import bind
from pkgbatch.plan.states.when import checked_when
from pkgbatch.plan.substitution import Substitution
from pkgbatch.plan.urls import mask_urls
from pkgbatch.plan.variables import Variables
from pkgbatch.text import quote

WrittenState = Union[State, Mapping[str, Any], str]
"""A string is an item, such as `jq=1.6-2`, which becomes a state with itself as the id."""
WrittenStates = Union[WrittenState, Iterable[WrittenState]]

SHORTHAND_IDS = {"install": "packages", "remove": "packages-removed"}
"""Maps each part of the top-level key `packages` to the id of the state that it stands for."""


def is_ruled_out(when: object, variables: Variables) -> bool:
    """Judges a `when` before its state is validated. That will report an invalid one."""
    try:
        return variables.mismatch(checked_when(when or {})) is not None
    except ValueError:
        return False


def state_of(written: object, variables: Variables, kind: type[State] | None = None) -> State:
    """Raises `ValidationError` for a bad field, and `PlanError` for an unknown variable."""
    if isinstance(written, kind or KINDS):
        if not (written.when and variables.given):
            return written
        state = written.model_copy()
    else:
        if isinstance(written, str):
            written = {"id": mask_urls(written), "packages": [written]}
        fields = _substituted(written, variables) if isinstance(written, Mapping) else written
        kind = kind or kind_of(fields if isinstance(fields, dict) else {})
        state = kind.model_validate(fields)
    bind(state, variables)
    return state


def _substituted(fields: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
    problems: list[Problem] = []
    is_skipped = is_ruled_out(fields.get("when"), variables)
    substitution = Substitution(variables, problems)
    # A custom step's arguments are the caller's own objects, which must arrive as they are.
    own = {key: value for key, value in fields.items() if key not in ("with", "with_")}
    node = substitution.of_state(node_of(own), is_skipped=is_skipped)
    if problems:
        raise PlanError(problems)
    return {**fields, **plain(node)} if substitution.used else dict(fields)


def states_of(given: WrittenStates, kind: type[State] | None = None) -> list[State]:
    """Acts as `state_of` for one state or several. A repeated id raises `PlanError`."""
    variables = Variables()
    is_one = isinstance(given, (str, Mapping, *KINDS))
    states = [state_of(own, variables, kind) for own in ([given] if is_one else given)]
    repeated = (name for name, count in Counter(s.id for s in states).items() if count > 1)
    problems = [Problem(None, f"the id {quote(name)} is used twice") for name in repeated]
    if problems := [*problems, *unknown_variables(states)]:
        raise PlanError(problems)
    return states


def package_states(given: WrittenStates) -> list[PackageState]:
    return cast("list[PackageState]", states_of(given, PackageState))


def shorthand_states(packages: object) -> Iterator[dict[str, Any]]:
    """Yields the states that the top-level key `packages` stands for."""
    has_parts = isinstance(packages, Mapping) and packages and packages.keys() <= {*SHORTHAND_IDS}
    parts = packages if has_parts and isinstance(packages, Mapping) else {"install": packages}
    for part, items in parts.items():
        ensure = {"ensure": "removed"} if part == "remove" else {}
        yield {"id": SHORTHAND_IDS[part], "packages": items, **ensure}
