"""Defines the fields that hold a secret, either as its value or as `from_env` or `from_file`."""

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
"""This is half of what Linux allows for one environment variable."""
_LEFT_OUT = "left_out"
_BAD_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
"""These surrogates are invalid. The others stand for bytes of a variable that is not UTF-8."""

ValueCheck = Callable[[str], object]
"""A check raises `ValueError` for a bad value, with a message that does not quote it."""


class SecretReference(Secret):
    """This secret is read only when needed, so a plan is valid on a machine that lacks it."""

    __slots__ = ("check", "key", "source")

    def __init__(self, key: str, source: str, check: ValueCheck) -> None:
        self.key, self.source, self.check = key, source, check

    def reveal(self) -> str:
        """Reads the value. Raises `ValueError` if it is unreadable, or does not suit its field."""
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
        if not isinstance(other, SecretReference):
            return False
        return (self.key, self.source) == (other.key, other.source)

    def __hash__(self) -> int:
        return hash((self.key, self.source))


def _read_variable(name: str) -> str:
    if name not in os.environ:
        raise ValueError("is not set")
    if not os.environ[name]:  # A CI system leaves a secret empty if it does not have it.
        raise ValueError("is empty")
    return os.environ[name]


def _read_file(path: str) -> str:
    """Reads a secret's file without what editors add: a byte-order mark, CRs and final blanks."""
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


_SOURCES = {"from_env": ("variable", _read_variable), "from_file": ("file", _read_file)}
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


def _check_argument(value: str) -> None:
    if "\0" in value:
        raise ValueError("must not contain a NUL character")
    if _BAD_SURROGATE.search(value):
        raise ValueError("must be valid Unicode")


def _check_line(value: str) -> None:
    if not value.isprintable():
        raise ValueError("must be one line of printable text")


def _validator(check: ValueCheck) -> PlainValidator:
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


def _reference(written: dict[Any, Any], check: ValueCheck) -> SecretReference:
    """Parses a reference. No message quotes a key, as YAML reads the password {abc} as one."""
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
    """Dumps a secret. JSON gets a form that cannot load, or `***` would become a password."""
    if isinstance(secret, SecretReference):
        return {secret.key: secret.source}
    if isinstance(info.context, dict) and info.context.get("reveal"):
        return secret.reveal()
    return {_LEFT_OUT: MASK} if info.mode_is_json() else secret


_DUMPER = PlainSerializer(_dumped)
_SCHEMA = WithJsonSchema({"anyOf": [_TEXT, REFERENCE_SCHEMA]})

SecretText = Annotated[Secret, _validator(_check_argument), _DUMPER, _SCHEMA]
SecretLine = Annotated[Secret, _validator(_check_line), _DUMPER, _SCHEMA]
"""Use this type for a value that goes into one line of a file or of a protocol."""


def secrets_in(value: object, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Secret]]:
    """Yields each secret in a model's fields and mappings, at any depth, with its path."""
    if isinstance(value, Secret):
        yield path, value
    elif isinstance(value, BaseModel):
        for key in sorted(value.model_fields_set):
            yield from secrets_in(getattr(value, key), (*path, key))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from secrets_in(item, (*path, key))
