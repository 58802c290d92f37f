"""This module reads a lock or a run's record, which may be damaged or from a later release."""

from __future__ import annotations

import json
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from pkgbatch.errors import Origin, PlanError, Problem
from pkgbatch.plan.states.base import matching
from pkgbatch.text import quote

_MAX_BYTES = 64 * 2**20

Checksum = Annotated[
    str, matching(r"(?:md5|sha1|sha224|sha256|sha384|sha512):[0-9a-f]+", "a checksum")
]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


Model = TypeVar("Model", bound=Stored)


def read(model: type[Model], path: str, noun: str) -> Model:
    """Reads the file as this model, or raises `PlanError`. Messages call it by the `noun`."""
    line = 0
    known = model.model_fields["format"].default
    try:
        with open(path, "rb") as stream:
            data = stream.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ValueError(f"it is over the limit of {_MAX_BYTES >> 20} MiB")
        fields = json.loads(data, object_pairs_hook=_without_repeats)
        found = fields.get("format") if isinstance(fields, dict) else None
        if type(found) is not int:
            raise ValueError(f"it has no format number, so it is not a {noun}")
        if found > known:
            raise ValueError(f"it has format {found}, and this release reads {known}; upgrade")
        return model.model_validate(fields)
    except OSError as error:
        cause = str(error.strerror)
    except json.JSONDecodeError as error:
        conflict = error.doc.startswith("<<<<<<<", error.pos)
        line = error.lineno
        cause = "it has a merge conflict" if conflict else "it is not JSON"
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        message = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
        cause = ": ".join(filter(None, (place, message.removeprefix("Value error, "))))
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise PlanError([Problem(Origin(path, line), f"cannot read the {noun}: {cause}")])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A careless merge leaves a key twice, and JSON would take the last in silence."""
    fields = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"it has the key {quote(key)} twice")
        fields[key] = value
    return fields
