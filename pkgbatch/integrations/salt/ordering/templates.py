"""This module decides whether a file state's template may ask the host a question.

Such a template would render differently if a later state's package were installed early.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable

from pkgbatch.integrations.salt.ordering.lowstate import Chunk

ReadSource = Callable[[str, str], str]
"""Returns the text of a salt:// file in an environment. A missing file is empty."""

_JINJA_BY_DEFAULT = ("file.append", "file.prepend", "file.blockreplace")
_CODE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_ONLY_DATA = r"(?:(?:pillar|grains|config)\.(?:get|item|filter_by)|defaults\.merge)\b"
_LOOKS_AT_THE_HOST = re.compile(
    rf"\bsalt\b(?!://|(?:\[[\"']|\.){_ONLY_DATA})"
    r"|\|\s*(which|list_files|file_hashsum|is_(bin_file|text_file|empty)|get_uid"
    r"|(dns|connection)_check|http_query)\b"
)
_IMPORT = re.compile(r"(?s)\{%[-+]?\s*(?:include|extends|from|import\w*)\s+(.*?)\s*[-+]?%\}")
_PLAIN_FILE = re.compile(r"(?s)[\"']([^\"']+)[\"'](?:\s+(?:as|import|with|without|ignore)\b.*)?")


def may_look_at_the_host(chunk: Chunk, read: ReadSource) -> bool:
    """Returns false only for Jinja that uses no more than grains, pillar and settings."""
    low = chunk.low
    language = low.get("template", "jinja" if chunk.function in _JINJA_BY_DEFAULT else None)
    if not language:
        return False
    if language != "jinja" or chunk.function == "file.recurse":
        return True
    if "contents_pillar" in low or "contents_grains" in low:
        return True
    sources = [source for key in ("source", "sources") for source in _listed(low.get(key))]
    contents = "\n".join(_listed(low.get("contents")))
    return _any_looks_at_the_host(contents, sources, lambda source: read(source, chunk.saltenv))


def _any_looks_at_the_host(text: str, sources: list[str], read: Callable[[str], str]) -> bool:
    """Goes through the text and the sources, and through all that they import."""
    seen, origin = set[str](), ""
    while True:
        imports = list(map(_PLAIN_FILE.fullmatch, _IMPORT.findall(text)))
        if not all(imports) or any(map(_LOOKS_AT_THE_HOST.search, _CODE.findall(text))):
            return True
        imported = [_url_of_import(origin, found[1]) for found in imports if found]
        sources = [source for source in (*sources, *imported) if source not in seen]
        if not sources:
            return False
        origin = sources[0]
        if not origin.startswith("salt://"):
            return True
        seen.add(origin)
        text = read(origin)


def _listed(value: object) -> list[str]:
    items = value if isinstance(value, list) else [] if value is None else [value]
    # An entry may map a source to its checksum.
    return [str(next(iter(item), "") if isinstance(item, dict) else item) for item in items]


def _url_of_import(origin: str, name: str) -> str:
    folder = posixpath.dirname(origin.removeprefix("salt://")) if name.startswith(".") else ""
    return "salt://" + posixpath.normpath(posixpath.join(folder, name))
