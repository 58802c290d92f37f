"""Reads and parses one plan file, in whichever encoding an editor saved it."""

from __future__ import annotations

import io
import json
import os
import re
import sys

from pkgbatch.errors import Origin, Problem
from pkgbatch.loading import json_syntax
from pkgbatch.loading.builder import TreeBuilder
from pkgbatch.loading.limits import MAX_STATES, Budget, refuse, require_few_states
from pkgbatch.plan.origins import Document, Node

STDIN = "-"
_ID = re.compile(r"""id(?<=[\s{,"']id)["']? *: *([^,}\n]+)""")


def read(path: str, budget: Budget, problems: list[Problem]) -> Node:
    """Returns the file's tree. Raises `OSError` if it is unreadable, or else `PlanError`."""
    document, text = read_text(path, budget)
    builder = TreeBuilder(document, problems)
    if not text.strip():
        return builder.root
    if text.count("id") > MAX_STATES:  # Counting ids refuses a huge plan before it is parsed.
        require_few_states(len(set(_ID.findall(text))), Origin(document.name))
    if _is_json(path, text):
        json_syntax.parse(text, builder, budget)
    else:
        from pkgbatch.loading import yaml_syntax  # A JSON plan need not pay these 20 ms.

        yaml_syntax.parse(text, builder, budget)
    return builder.root


def read_text(path: str, budget: Budget) -> tuple[Document, str]:
    if path == STDIN:
        document = Document("<stdin>", os.getcwd())
    else:
        document = Document(path, os.path.dirname(os.path.abspath(path)))
    data = _contents(path, budget.bytes)
    budget.spend_file(len(data), Origin(document.name))
    return document, _decode(data, document.name)


def _contents(path: str, limit: int) -> bytes:
    file = sys.stdin.fileno() if path == STDIN and sys.stdin else path
    with open(file, "rb", closefd=isinstance(file, str)) as stream:
        return stream.read(limit + 1)


def _decode(data: bytes, name: str) -> str:
    try:  # Windows tools write UTF-16, and some add a second byte-order mark.
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
        return text.lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        refuse(Origin(name, line), f"not valid {error.encoding.upper()}: save the file as UTF-8")


def _is_json(path: str, text: str) -> bool:
    extension = os.path.splitext(path)[1].lower()
    if extension in (".json", ".yaml", ".yml"):
        return extension == ".json"
    return bool(re.match(r'\s*\{\s*["}]', text))
