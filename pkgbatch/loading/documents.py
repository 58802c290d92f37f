"""Reads one plan file, however an editor saved it."""

from __future__ import annotations

import io
import json
import os
import re
import sys

from pkgbatch.errors import Origin, Problem
from pkgbatch.loading import json_syntax
from pkgbatch.loading.builder import Builder
from pkgbatch.loading.limits import MAX_STATES, Allowance, expect_few_states, refuse
from pkgbatch.plan.origins import Document, Node

STDIN = "-"
_ID = re.compile(r"""id(?<=[\s{,"']id)["']? *: *([^,}\n]+)""")


def read(path: str, allowance: Allowance, problems: list[Problem]) -> Node:
    """Raises `OSError` if the file cannot be read, and `PlanError` if it cannot be parsed."""
    document, text = read_text(path, allowance)
    builder = Builder(document, problems)
    if not text.strip():
        return builder.root
    if text.count("id") > MAX_STATES:
        expect_few_states(len(set(_ID.findall(text))), Origin(document.name))
    if _is_json(path, text):
        json_syntax.parse(text, builder, allowance)
    else:
        from pkgbatch.loading import yaml_syntax  # 20 ms that a JSON plan need not pay

        yaml_syntax.parse(text, builder, allowance)
    return builder.root


def read_text(path: str, allowance: Allowance) -> tuple[Document, str]:
    if path == STDIN:
        document = Document("<stdin>", os.getcwd())
    else:
        document = Document(path, os.path.dirname(os.path.abspath(path)))
    data = _contents(path, allowance.bytes)
    allowance.spend_file(len(data), Origin(document.name))
    return document, _decode(data, document.name)


def _contents(path: str, limit: int) -> bytes:
    file = sys.stdin.fileno() if path == STDIN and sys.stdin else path
    with open(file, "rb", closefd=isinstance(file, str)) as stream:
        return stream.read(limit + 1)


def _decode(data: bytes, name: str) -> str:
    try:  # Windows tools write UTF-16, and some add a second byte-order mark
        return (
            io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read().lstrip("\ufeff")
        )
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        refuse(Origin(name, line), f"not valid {error.encoding.upper()}: save the file as UTF-8")


def _is_json(path: str, text: str) -> bool:
    extension = os.path.splitext(path)[1].lower()
    if extension in (".json", ".yaml", ".yml"):
        return extension == ".json"
    return bool(re.match(r'\s*\{\s*["}]', text))
