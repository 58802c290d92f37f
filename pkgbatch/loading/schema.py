"""Builds the JSON Schema of plan files from the models, and adds the shorthands of a layer."""

from __future__ import annotations

from typing import Any, Optional

from pydantic import BaseModel

from pkgbatch.loading.layers import LIST_KEYS
from pkgbatch.plan.model import Plan
from pkgbatch.plan.secrets import REFERENCE_SCHEMA, SOURCES
from pkgbatch.plan.states import KINDS, Package, State
from pkgbatch.plan.states.items import FAMILIES
from pkgbatch.plan.states.packages import DEFAULTS, WrittenAnswer
from pkgbatch.plan.states.repository import AptSource, RepositoryDefinition, RpmSource

Schema = dict[str, Any]

_TEXT: Schema = {"type": ["string", "number"]}  # The loader reads an unquoted 389 as text.
_OPTIONAL_TEXT: Schema = {"type": ["string", "number", "null"]}
_VALUE: Schema = {"type": ["string", "number", "boolean"]}
_WHEN: Schema = {"anyOf": [_VALUE, {"type": "array", "items": _VALUE, "minItems": 1}]}


def _list_of(item: Schema) -> Schema:
    return {"anyOf": [{"type": "array", "items": item}, _OPTIONAL_TEXT]}


def _mapping_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _closed(properties: Schema, **rest: Any) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False, **rest}


def _fields(model: type[BaseModel], widened: Schema) -> Schema:
    """Returns the schemas of a model's fields, with those in `widened` taking their place."""
    return {
        key: {"description": field["description"], **widened[key]} if key in widened else field
        for key, field in model.model_json_schema()["properties"].items()
    }


def _state(model: type[State], widened: Schema) -> Schema:
    lists = dict.fromkeys(LIST_KEYS, _list_of(_TEXT))
    merge = {"description": "Discard the state inherited from earlier layers.", "const": "replace"}
    fields = _fields(model, {**lists, "id": _TEXT, "when": _mapping_of(_WHEN), **widened})
    if "packages" in fields:
        fields["without"] = {"description": "Drop these inherited packages.", **_list_of(_TEXT)}
    return _closed({**fields, "merge": merge}, required=["id"])


def _answer() -> Schema:
    value = {"type": ["string", "number", "boolean", "array"]}
    fields = _fields(WrittenAnswer, {"value": {"anyOf": [value, REFERENCE_SCHEMA]}})
    sources = [{"required": [key]} for key in ("value", *SOURCES)]
    return {"anyOf": [value, _closed({**fields, **REFERENCE_SCHEMA["properties"]}, oneOf=sources)]}


def _repository() -> Schema:
    keys = ("uris", "suites", "components", "architectures", "baseurl", "key", "fingerprint")
    lists = dict.fromkeys((*keys, "exclude", "includepkgs"), _list_of(_TEXT))
    # A .repo file has 1 and 0 for true and false.
    flag = {"enum": [True, False, None, 1, 0, "1", "0", "true", "false", "True", "False"]}
    rpm_keys = RpmSource.model_fields.items()
    flags = {key: flag for key, field in rpm_keys if field.annotation in (bool, Optional[bool])}
    widened = {**lists, **flags, "name": _OPTIONAL_TEXT, "metadata_expire": _OPTIONAL_TEXT}
    apt, rpm = (_closed(_fields(model, widened)) for model in (AptSource, RpmSource))
    fields = _fields(RepositoryDefinition, {**lists, "apt": apt, "rpm": rpm})
    return _closed(fields, type=["object", "null"])


def plan_schema() -> Schema:
    """Returns the JSON Schema of one plan file."""
    packages = {"$ref": "#/definitions/packages"}
    name = {"anyOf": [_TEXT, _closed(dict.fromkeys(FAMILIES, _OPTIONAL_TEXT))]}
    item = _closed(
        _fields(Package, {"name": name, "version": _OPTIONAL_TEXT, "sha256": _TEXT}),
        oneOf=[{"required": [key]} for key in ("name", "file", "group", "url")],
    )
    versions = _mapping_of(_OPTIONAL_TEXT)
    pair = {"type": "array", "items": _TEXT, "minItems": 2, "maxItems": 2}
    version = {**_OPTIONAL_TEXT, "pattern": "[0-9*$]"}
    one_version = {**_mapping_of(version), "minProperties": 1, "maxProperties": 1}
    widened = {
        "packages": packages,
        "run": _list_of(_TEXT),
        "env": _mapping_of({"anyOf": [_TEXT, REFERENCE_SCHEMA]}),
        "debconf": _mapping_of(_answer()),
        "repository": _repository(),
    }
    states = [_state(kind, widened) for kind in KINDS]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "pkgbatch plan",
        "type": ["object", "null"],
        "properties": {
            "$schema": {"type": "string"},
            "architectures": states[-1]["properties"]["architectures"],
            "defaults": _closed(
                {key: states[0]["properties"][key] for key in DEFAULTS},
                description="For every package state that is silent.",
            ),
            "include": {"description": "Layers to merge before this one.", **_list_of(_TEXT)},
            "order": Plan.model_json_schema()["properties"]["order"],
            "packages": {
                "description": "Short for the states packages and packages-removed.",
                "anyOf": [packages, _closed({"install": packages, "remove": packages})],
            },
            "states": {"type": ["array", "null"], "items": {"anyOf": states}},
            "vars": {
                "description": "Values for ${NAME} and for when. Null leaves one to --set.",
                **_mapping_of({"anyOf": [_VALUE, {"type": "null"}]}),
            },
        },
        "patternProperties": {"^x-": {"description": "Ignored: a place for YAML anchors."}},
        "additionalProperties": False,
        "definitions": {
            "packages": {"anyOf": [_list_of({"anyOf": [_TEXT, item, pair, one_version]}), versions]}
        },
    }
