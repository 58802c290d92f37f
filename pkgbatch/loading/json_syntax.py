"""Parses JSON. The standard library checks the syntax, and a second pass finds the lines."""

from __future__ import annotations

import json
import re
from sys import intern

from pkgbatch.errors import Origin
from pkgbatch.loading.builder import TreeBuilder
from pkgbatch.loading.limits import Budget, refuse, refuse_depth
from pkgbatch.plan.origins import Unquoted

_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}\n]|[^\s\[\]{},:]+')
_WORDS = {"true": True, "false": False, "null": None}


class _Number(Unquoted):
    __slots__ = ()

    def typed(self) -> object:
        return json.loads(self) if len(self) < 1000 else str(self)


def parse(text: str, builder: TreeBuilder, budget: Budget) -> None:
    name = builder.document.name
    # The punctuation bounds the number of values before any of them is in memory.
    budget.spend_values(sum(map(text.count, ",[{\\")), Origin(name))
    try:
        json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=len)
    except json.JSONDecodeError as error:
        refuse(*_explain(error, name))
    except RecursionError:
        refuse_depth(Origin(name))

    line = 1
    for found in _TOKEN.finditer(text):
        token = found[0]
        if token[0] == '"':
            builder.add(json.loads(token) if "\\" in token else intern(token[1:-1]), line)
        elif token == "\n":
            line += 1
        elif token in ("{", "["):
            builder.start({} if token == "{" else [], line)
        elif token in ("}", "]"):
            builder.end()
        else:
            builder.add(_WORDS[token] if token in _WORDS else _Number(token), line)


def _explain(error: json.JSONDecodeError, name: str) -> tuple[Origin, str]:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("]", "}"))):
        line = error.lineno if rest.startswith(",") else before.count("\n") + 1
        return Origin(name, line), "invalid JSON: trailing comma"
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    if rest.startswith(("//", "/*", "#")):
        cause = "JSON has no comments (YAML has)"
    return Origin(name, error.lineno), f"invalid JSON at column {error.colno}: {cause}"
