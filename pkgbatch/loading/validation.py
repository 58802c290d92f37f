"""Turns a merged state into a model, and pydantic's errors into problems with a place."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from pkgbatch.errors import Problem
from pkgbatch.loading.builder import plain
from pkgbatch.plan.sources import Node
from pkgbatch.plan.states import KINDS, Package, State, kind_of
from pkgbatch.text import quote, suggestion

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_CAUSES = {
    "string_type": "must be text",
    "string_unicode": "must be valid Unicode",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "dict_type": "must be a mapping",
    "model_type": "must be a name, or a mapping with name, file or group",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
}


def validate_state(node: Node, problems: list[Problem]) -> State | None:
    fields = plain(node)
    if "with" in fields:
        fields["with"] = plain(node.value["with"], typed=True)
    model = kind_of(fields)
    try:
        return model.model_validate(fields, by_name=False)
    except ValidationError as invalid:
        for error in invalid.errors(include_url=False, include_input=False):
            message = f"state {quote(fields['id'])}: {_describe(error, model)}"
            problems.append(Problem(node.at(error["loc"]).origin, message))
        return None


def _describe(error: ErrorDetails, model: type[State]) -> str:
    path = error["loc"]
    if error["type"] == "missing":
        *others, last = (key for kind in KINDS for key in kind.keys_of_kind)
        return f"a state needs {', '.join(others)} or {last}"
    if error["type"] == "extra_forbidden":
        return _unknown_key(str(path[-1]), None if len(path) > 1 else model)
    cause = _CAUSES.get(error["type"]) or (
        error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    )
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key[:80]}" for key in path)
    return f"{place[1:]}: {cause}" if place else cause


def _unknown_key(key: str, model: type[State] | None) -> str:
    """Without a model, the key is in an item."""
    if model is None:
        return f"unknown key {quote(key)} in a package{suggestion(key, keys_of(Package))}"
    known = [*(key for kind in KINDS for key in keys_of(kind)), "merge", "without"]
    if key in known:
        return f"a {model.noun} does not take {quote(key)}"
    return f"unknown key {quote(key)}{suggestion(key.lower(), known)}"


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]
