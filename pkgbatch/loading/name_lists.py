"""Makes a layer from bare package names, as on the command line. Each name becomes a state."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from pkgbatch.errors import Origin
from pkgbatch.loading import documents, other_formats
from pkgbatch.loading.limits import Budget, refuse, require_few_states
from pkgbatch.plan.origins import Document, Node
from pkgbatch.plan.spellings import PACKAGE_FILES
from pkgbatch.plan.urls import Url
from pkgbatch.text import quote

_SELECTION = re.compile(r"(\S+)\s+(install|hold|deinstall|purge)")
_DESELECTED = re.compile(r"\S+\s+deinstall")
_URL = re.compile(r"[^:/]*://")
_OPERATOR = re.compile(r"(?<=\S)\s*([<>=!]+)\s*")
# A comma before an operator belongs to a range, as in jq>=1.6,<2.
_WORD = re.compile(r""""([^"]+)"|'([^']+)'|((?:[^\s,]|,(?=[<>=!]))+)""")
_LINE_START = 300
"""This much of a line shows its format, and bounds the time that the patterns may take."""
_ARGUMENTS = "the command line"
_FLAGS = {".json": "--plan", ".yaml": "--plan", ".yml": "--plan", ".txt": "--packages-from"}


def from_items(items: Iterable[str]) -> Node:
    try:
        document = Document(_ARGUMENTS, os.getcwd())
    except FileNotFoundError:
        refuse(Origin(_ARGUMENTS), "the current directory no longer exists; go to another")
    words = [item.strip().rstrip(",") for item in items]
    for word in words:
        # The extension alone proves nothing, since python3-ruamel.yaml is a package.
        flag = _FLAGS.get(os.path.splitext(word)[1].lower())
        if flag and (os.path.isfile(word) or word.startswith(("./", "../"))):
            refuse(Origin(document.name), f"{quote(word)} is a file; write `{flag} {word}`")
    return _layer(document, ((word, 0, False) for word in words))


def from_file(path: str, budget: Budget) -> Node:
    """Returns the layer for a `--packages-from` file. Raises `OSError` if it is unreadable."""
    document, text = documents.read_text(path, budget)
    budget.spend_values(sum(map(text.count, " \t\n,")), Origin(document.name))
    lines = list(_lines(text, document))
    if any(_SELECTION.fullmatch(line) or _DESELECTED.match(line) for _, line in lines):
        return _layer(document, _selected(lines, document))
    return _layer(document, ((word, n, False) for n, line in lines for word in _words(line)))


def _lines(text: str, document: Document) -> Iterator[tuple[int, str]]:
    """Yields each line that has packages, with its number and without its comment."""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if other_formats.is_noise(line):
            continue
        if cause := other_formats.why_refused(line[:_LINE_START]):
            refuse(Origin(document.name, number), cause)
        if names := re.sub(r"(^|\s)#.*", "", line).strip():
            yield number, names


def _selected(lines: list[tuple[int, str]], document: Document) -> Iterator[tuple[str, int, bool]]:
    """Reads the output of `dpkg --get-selections`, to which names may have been added by hand."""
    for number, line in lines:
        origin = Origin(document.name, number)
        if selection := _SELECTION.fullmatch(line):
            if selection[2] in ("install", "hold"):
                yield selection[1], number, selection[2] == "hold"
        elif len(words := list(_words(line))) == 1:
            yield words[0], number, False
        else:
            form = "write one name a line, alone or before install, hold, deinstall or purge"
            refuse(origin, f"this file lists dpkg's selections, and this line is not one; {form}")


def _words(line: str) -> Iterator[str]:
    # A list may be pasted from YAML, or from a Dockerfile.
    bare = re.sub(r"^[-*]\s+|\s*\\$", "", line)
    return map("".join, _WORD.findall(_OPERATOR.sub(r"\1", bare)))


def _layer(document: Document, items: Iterable[tuple[str, int, bool]]) -> Node:
    """Makes a state of each item, which comes with its line number and whether it is held."""
    listed = list(items)
    shown = Counter[str]()
    folder = document.directory
    states: dict[str, Node] = {}
    require_few_states(len({item for item, _, _ in listed}), Origin(document.name))
    for item, line, held in listed:
        node = Node(item, document, line)
        is_file = item.endswith(PACKAGE_FILES) and os.path.isfile(os.path.join(folder, item))
        fields = {
            "id": states[item].value["id"] if item in states else node.holding(_id_of(item, shown)),
            "packages": node.holding(os.path.join(".", item)) if is_file else node,
        }
        if held or item not in states:
            states[item] = node.holding({**fields, "hold": node.holding(True)} if held else fields)
    root = Node(None, document, 0)
    return root.holding({"states": root.holding(list(states.values()))})


def _id_of(item: str, shown: Counter[str]) -> str:
    """Returns an item's id. A URL is masked, as it may hold a token, and repeats are numbered."""
    if not _URL.match(item):
        return item
    short = str(Url(item))
    shown[short] += 1
    return short if shown[short] == 1 else f"{short} ({shown[short]})"
