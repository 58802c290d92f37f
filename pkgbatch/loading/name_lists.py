"""Items without a plan: from the command line, or from a file of names. Each becomes a state."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from pkgbatch.errors import Origin
from pkgbatch.loading import documents
from pkgbatch.loading.limits import Allowance, expect_few_states, refuse
from pkgbatch.plan.origins import Document, Node
from pkgbatch.plan.spellings import PACKAGE_FILES
from pkgbatch.plan.urls import Url
from pkgbatch.text import quote

_SELECTION = re.compile(r"(\S+)\s+(install|hold|deinstall|purge)")
_UNWANTED = re.compile(r"\S+\s+deinstall")
_URL = re.compile(r"[^:/]*://")
_OPERATOR = re.compile(r"(?<=\S)\s*([<>=!]+)\s*")
# A comma before an operator belongs to a range, as in jq>=1.6,<2.
_WORD = re.compile(r""""([^"]+)"|'([^']+)'|((?:[^\s,]|,(?=[<>=!]))+)""")
_KEY = re.compile(r"\{|[\w-]+:(\s|$)")
_ARGUMENTS = "the command line"
_FLAGS = {".json": "--plan", ".yaml": "--plan", ".yml": "--plan", ".txt": "--packages-from"}


def from_items(items: Iterable[str]) -> Node:
    try:
        document = Document(_ARGUMENTS, os.getcwd())
    except FileNotFoundError:
        refuse(Origin(_ARGUMENTS), "the current directory no longer exists; go to another")
    words = [item.strip().rstrip(",") for item in items]
    for word in words:
        # A file must be there, since there are packages such as python3-ruamel.yaml.
        flag = _FLAGS.get(os.path.splitext(word)[1].lower())
        if flag and (os.path.isfile(word) or word.startswith(("./", "../"))):
            refuse(Origin(document.name), f"{quote(word)} is a file; write `{flag} {word}`")
    return _layer(document, ((word, 0, False) for word in words))


def from_file(path: str, allowance: Allowance) -> Node:
    """Raises `OSError` if the file cannot be read."""
    document, text = documents.read_text(path, allowance)
    allowance.spend_values(sum(map(text.count, " \t\n,")), Origin(document.name))
    uncommented = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.split("\n"))
    lines = [(number, line) for number, line in enumerate(uncommented, 1) if line]
    if any(_SELECTION.fullmatch(line) or _UNWANTED.match(line) for _, line in lines):
        return _layer(document, _selected(lines, document))
    words = (
        (word, n, False) for n, line in lines for word in _words(line, Origin(document.name, n))
    )
    return _layer(document, words)


def _selected(lines: list[tuple[int, str]], document: Document) -> Iterator[tuple[str, int, bool]]:
    """Reads the output of `dpkg --get-selections`, to which names may have been added by hand."""
    for number, line in lines:
        origin = Origin(document.name, number)
        if selection := _SELECTION.fullmatch(line):
            if selection[2] in ("install", "hold"):
                yield selection[1], number, selection[2] == "hold"
        elif len(words := list(_words(line, origin))) == 1:
            yield words[0], number, False
        else:
            form = "write one name a line, alone or before install, hold, deinstall or purge"
            refuse(origin, f"this file lists dpkg's selections, and this line is not one; {form}")


def _words(line: str, origin: Origin) -> Iterator[str]:
    if _KEY.match(line):
        refuse(origin, "this looks like a plan, and not a list of names; pass it with --plan")
    if re.search(r"\s\[", line):
        form = "{name: {apt: libffi-dev, rpm: libffi-devel}}"
        refuse(origin, f"a list has no [selectors], as bindep.txt has; in a plan, write {form}")
    # A list may be pasted from YAML, or from a Dockerfile.
    bare = re.sub(r"^[-*]\s+|\s*\\$", "", line)
    return map("".join, _WORD.findall(_OPERATOR.sub(r"\1", bare)))


def _layer(document: Document, items: Iterable[tuple[str, int, bool]]) -> Node:
    """From each item with its line, and whether it is held."""
    listed, shown = list(items), Counter[str]()
    states: dict[str, Node] = {}
    expect_few_states(len({item for item, _, _ in listed}), Origin(document.name))
    for item, line, held in listed:
        node = Node(item, document, line)
        is_file = item.endswith(PACKAGE_FILES) and os.path.isfile(
            os.path.join(document.directory, item)
        )
        fields = {
            "id": states[item].value["id"] if item in states else node.holding(_id_of(item, shown)),
            "packages": node.holding(os.path.join(".", item)) if is_file else node,
        }
        if held or item not in states:
            states[item] = node.holding({**fields, "hold": node.holding(True)} if held else fields)
    root = Node(None, document, 0)
    return root.holding({"states": root.holding(list(states.values()))})


def _id_of(item: str, shown: Counter[str]) -> str:
    """An id is printed everywhere, and a URL may have a token. Equal ones are numbered."""
    if not _URL.match(item):
        return item
    short = str(Url(item))
    shown[short] += 1
    return short if shown[short] == 1 else f"{short} ({shown[short]})"
