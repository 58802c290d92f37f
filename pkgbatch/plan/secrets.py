"""A secret in a plan: its value, or the variable or file that has it."""

from __future__ import annotations

import codecs
import os
import re
import stat
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import BaseModel, PlainSerializer, PlainValidator, SerializationInfo, WithJsonSchema

from pkgbatch.plan.origins import KeyPath
from pkgbatch.protocol.secret import MASK, Secret
from pkgbatch.text import quote, suggestion

MAX_BYTES = 2**16
"""Half of what Linux allows one variable."""
_LEFT_OUT = "left_out"
_NO_BYTE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
"""The other surrogates stand for the bytes of a variable that is not UTF-8."""

Check = Callable[[str], object]
"""Raises `ValueError`, with a message that does not quote the value."""


class SecretReference(Secret):
    """It is read only when it is needed, so a plan is valid on a machine that lacks it."""

    __slots__ = ("check", "key", "source")

    def __init__(self, key: str, source: str, check: Check) -> None:
        self.key, self.source, self.check = key, source, check

    def reveal(self) -> str:
        """Raises `ValueError` if it cannot be read, or does not suit its field."""
        what, read = _SOURCES[self.key]
        try:
            self.check(value := read(self.source))
        except OSError as error:
            cause = f"cannot be read: {error.strerror}"
        except ValueError as error:
            cause = str(error)
        else:
            return value
        raise ValueError(f"the {what} {quote(self.source, 300)} {cause}")

    def __repr__(self) -> str:
        return f"Secret({self.key}={self.source!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SecretReference) and (self.key, self.source) == (
            other.key,
            other.source,
        )

    def __hash__(self) -> int:
        return hash((self.key, self.source))


def _variable(name: str) -> str:
    if name not in os.environ:
        raise ValueError("is not set")
    if not os.environ[name]:  # as a CI system leaves a secret that it does not have
        raise ValueError("is empty")
    return os.environ[name]


def _file(path: str) -> str:
    """What an editor adds is no part of it: a byte-order mark, CRs, and blank lines at the end."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError("is not a regular file")
    with open(path, "rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"is over the limit of {MAX_BYTES >> 10} KiB")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("is not text: save it as UTF-8") from None
    lines = re.split("\r\n?|\n", text)
    while lines and not lines[-1].strip():
        lines.pop()
    if not lines:
        raise ValueError("is empty")
    if len(lines) == 1 and lines[0][-1].isspace():
        raise ValueError("ends in a space; remove it, or use from_env if it belongs to the value")
    return "\n".join(lines)


_SOURCES = {"from_env": ("variable", _variable), "from_file": ("file", _file)}
SOURCES = tuple(_SOURCES)

_TEXT = {"type": ["string", "number"]}
REFERENCE_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "from_env": {"description": "The environment variable that has the value.", **_TEXT},
        "from_file": {"description": "The file that has the value.", **_TEXT},
    },
    "additionalProperties": False,
    "minProperties": 1,
    "maxProperties": 1,
}


def one_argument(value: str) -> None:
    if "\0" in value:
        raise ValueError("must not contain a NUL character")
    if _NO_BYTE.search(value):
        raise ValueError("must be valid Unicode")


def one_line(value: str) -> None:
    if not value.isprintable():
        raise ValueError("must be one line of printable text")


def _validator(check: Check) -> PlainValidator:
    def validate(value: object) -> Secret:
        if isinstance(value, SecretReference):
            return SecretReference(value.key, value.source, check)
        if isinstance(value, dict):
            return _reference(value, check)
        text = value.reveal() if isinstance(value, Secret) else value
        if not isinstance(text, str):
            raise ValueError("must be text, {from_env: NAME} or {from_file: PATH}")
        check(text)
        return Secret(text)

    return PlainValidator(validate)


def _reference(written: dict[Any, Any], check: Check) -> SecretReference:
    """No message quotes a key, since YAML reads a password such as `{abc}` as a mapping."""
    if _LEFT_OUT in written:
        raise ValueError("was left out when the plan was dumped; give it again")
    if len(written) != 1 or (key := next(iter(written))) not in SOURCES:
        hints = (suggestion(str(key), SOURCES) for key in written if key not in SOURCES)
        raise ValueError(f"takes exactly one of from_env and from_file{next(hints, '')}")
    source = written[key]
    if not isinstance(source, str) or not source.strip() or not source.isprintable():
        raise ValueError(f"{key} takes the name of a {_SOURCES[key][0]}")
    if key == "from_env" and not (source.isascii() and source.isidentifier()):
        raise ValueError("from_env takes the name of a variable, without a $")
    return SecretReference(key, source, check)


def _dumped(secret: Secret, info: SerializationInfo) -> Any:
    """JSON gets a form that does not load, or `***` would become somebody's password."""
    if isinstance(secret, SecretReference):
        return {secret.key: secret.source}
    if isinstance(info.context, dict) and info.context.get("reveal"):
        return secret.reveal()
    return {_LEFT_OUT: MASK} if info.mode_is_json() else secret


_AS_WRITTEN = PlainSerializer(_dumped), WithJsonSchema({"anyOf": [_TEXT, REFERENCE_SCHEMA]})

SecretText = Annotated[Secret, _validator(one_argument), _AS_WRITTEN[0], _AS_WRITTEN[1]]
SecretLine = Annotated[Secret, _validator(one_line), _AS_WRITTEN[0], _AS_WRITTEN[1]]
"""For a value that goes into a line of a file or of a protocol."""


def secrets_in(value: object, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Secret]]:
    """Those in a model's fields and mappings, at any depth, each with its place."""
    if isinstance(value, Secret):
        yield path, value
    elif isinstance(value, BaseModel):
        for key in sorted(value.model_fields_set):
            yield from secrets_in(getattr(value, key), (*path, key))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from secrets_in(item, (*path, key))
