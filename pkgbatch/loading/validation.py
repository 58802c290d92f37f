"""Turns a merged state into a model, and pydantic's errors into problems with a place."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from pkgbatch.errors import Problem
from pkgbatch.loading import hints
from pkgbatch.plan.origins import KeyPath, Node, plain
from pkgbatch.plan.states import KINDS, ModuleState, Package, State, kind_of
from pkgbatch.plan.states.packages import WrittenAnswer
from pkgbatch.plan.states.repository import AptSource, RepositoryDefinition, RpmSource
from pkgbatch.text import quote, suggestion

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_CAUSES = {
    "string_type": "must be text",
    "string_unicode": "must be valid Unicode",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "dict_type": "must be a mapping",
    "model_type": "must be a mapping",
    "missing": "is required",
    "too_short": "must not be empty",
    "tuple_type": "must be a list",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
}
_PARTS: dict[str | int, tuple[str, type[BaseModel]]] = {
    "packages": ("a package", Package),
    "debconf": ("an answer", WrittenAnswer),
    "repository": ("repository", RepositoryDefinition),
    "apt": ("repository.apt", AptSource),
    "rpm": ("repository.rpm", RpmSource),
}


def validate_state(node: Node, problems: list[Problem]) -> State | None:
    fields = _with_absolute_paths(node, plain(node))
    if "with" in fields:
        fields["with"] = plain(node.value["with"], typed=True)
    model = kind_of(fields)
    try:
        return model.model_validate(fields, by_name=False)
    except ValidationError as invalid:
        for error in invalid.errors(include_url=False, include_input=False):
            message = f"state {quote(fields['id'])}: {_describe(error, model, node)}"
            problems.append(Problem(node.at(error["loc"]).origin, message))
        return None


def _with_absolute_paths(node: Node, data: Any) -> Any:
    """Joins each `from_file` to its layer's directory, so that it stays right in a dump."""
    for key, part in node.value.items():
        if isinstance(part.value, dict):
            _with_absolute_paths(part, data[key])
        elif key == "from_file" and isinstance(part.value, str) and part.value:
            data[key] = os.path.join(part.document.directory, part.value)
    return data


def _describe(error: ErrorDetails, model: type[State], node: Node) -> str:
    path = error["loc"]
    if error["type"] == "extra_forbidden" and len(path) > 1 and node.at(path).value is None:
        # Within braces, YAML makes a key of what follows a comma in a password.
        return f"{path[0]}: an unknown key has no value; quote a value with a comma"
    if error["type"] == "extra_forbidden":
        return _unknown_key(path, model, node)
    own_words = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    cause = _CAUSES.get(error["type"], own_words)
    if error["type"] == "model_type" and path[0] == "packages":
        cause = "must be a name, or a mapping with name, file, group or url"
    if error["type"] == "literal_error" and model is not ModuleState:
        cause += hints.for_value(path[-1], node.at(path).value)
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key[:80]}" for key in path)
    return f"{place[1:]}: {cause}" if place else cause


def _unknown_key(path: KeyPath, model: type[State], node: Node) -> str:
    key = str(path[-1])
    if len(path) > 1:
        place, part = _PARTS[path[-2] if path[0] == "repository" else path[0]]
        hint = hints.for_nested_key(path[-2], key) or suggestion(key, keys_of(part))
        return f"unknown key {quote(key)} in {place}{hint}"
    known = [*(key for kind in KINDS for key in keys_of(kind)), "merge", "without"]
    if key in known:
        return f"a {model.noun} does not take {quote(key)}"
    hint = hints.for_state_key(key, node.at(path).value) or suggestion(key.lower(), known)
    return f"unknown key {quote(key)}{hint}"


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]
