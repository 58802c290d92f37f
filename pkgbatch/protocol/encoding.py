"""This module makes named tuples with typed fields, and sends them as JSON.

`typing.NamedTuple` would do, but the yum worker shares the protocol and runs on Python 2.7.
"""

import itertools
import json
from collections import namedtuple

from pkgbatch.protocol.secret import Secret

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterator, Tuple, Type, TypeVar

    AnyRecord = TypeVar("AnyRecord", bound="Record")

_Field = namedtuple("_Field", "place default")
_places = itertools.count()
_types = {"Secret": Secret}  # type: Dict[str, Any]


class Record(object):
    """This is the base of every record. It tells a type checker what `record` makes of a class."""

    __slots__ = ()

    if MYPY:
        _fields = ()  # type: Tuple[str, ...]

        def __init__(self, *fields, **named):
            # type: (Any, Any) -> None
            pass

        def __iter__(self):
            # type: () -> Iterator[Any]
            raise NotImplementedError

        def _replace(self, **fields):
            # type: (AnyRecord, Any) -> AnyRecord
            raise NotImplementedError


def field(*default):
    # type: (Any) -> Any
    return _Field(next(_places), default)


def record(declared):
    # type: (Type[AnyRecord]) -> Type[AnyRecord]
    """Turns a class with `field` members into a named tuple that `decode` knows."""
    name = declared.__name__
    members = dict(vars(declared))
    members.pop("__dict__", None)
    fields = sorted(
        (members.pop(key), key) for key in list(members) if type(members[key]) is _Field
    )
    base = namedtuple(name, [key for _, key in fields])  # type: ignore[misc]
    base.__new__.__defaults__ = tuple(value for own, _ in fields for value in own.default)
    _types[name] = type(name, (base, Record), dict(members, __slots__=()))
    return _types[name]  # type: ignore[no-any-return]


def encode(message):
    # type: (Record) -> bytes
    """Returns one line, in which each record has its type's name and each value its field's.

    Secrets are in it as they are, so it is only for a private pipe or file.
    """
    return (json.dumps(_plain(message)) + "\n").encode("ascii")


def decode(line):
    # type: (bytes) -> Any
    """Reads a line of `encode`. Sequences come back as tuples, so records compare and hash."""
    return _rebuilt(json.loads(line.decode("ascii")))


def _plain(value):
    # type: (Any) -> Any
    if isinstance(value, dict):
        return {"dict": {key: _plain(item) for key, item in value.items()}}
    if isinstance(value, Secret):
        return {"Secret": {"value": value.reveal()}}
    if isinstance(value, Record):
        return {type(value).__name__: dict(zip(value._fields, map(_plain, value)))}
    return list(map(_plain, value)) if isinstance(value, (list, tuple)) else value


def _rebuilt(value):
    # type: (Any) -> Any
    if isinstance(value, dict):
        ((name, items),) = value.items()
        fields = {str(key): _rebuilt(item) for key, item in items.items()}
        return fields if name == "dict" else _types[name](**fields)
    if isinstance(value, list):
        return tuple(map(_rebuilt, value))
    return str(value) if hasattr(value, "encode") else value  # Python 2 reads JSON as `unicode`.
