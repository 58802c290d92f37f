"""Parses YAML event by event, so that no tag builds an object and no alias escapes the limits."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from pkgbatch.errors import Origin
from pkgbatch.loading.builder import TreeBuilder
from pkgbatch.loading.limits import MAX_DEPTH, Budget, refuse, refuse_depth
from pkgbatch.plan.origins import Node, Unquoted

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TAGS = {None, *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map"))}
_QUOTE = "quote a value that starts with"
_HINTS = {
    r"(?m)^ *\t": "indent with spaces, not tabs",
    r"\xa0": "there is a no-break space here",
    r"(?m)^```": "delete the lines with ```, which are Markdown's",
    r"\$\{.*\Z": 'within [ ] or { }, quote a value with a variable: "name-${major}"',
}


class _YamlScalar(Unquoted):
    __slots__ = ()

    def typed(self) -> object:
        # The text becomes a number only if nothing is lost, so 1.10 and 0755 stay text.
        for number in (int, float):
            with suppress(ValueError):
                if self[-1].isdigit() and len(self) < 100 and str(number(self)) == self:
                    return number(self)
        return _BOOLEANS.get(self.lower(), str(self))


class _Anchor(NamedTuple):
    value: Any
    size: int  # An alias of it costs the budget this many values.
    height: int  # It nests this many levels deep.


class _EventParser:
    def __init__(self, builder: TreeBuilder, budget: Budget) -> None:
        self.builder = builder
        self.budget = budget
        self.anchors: dict[str, _Anchor] = {}
        # Each open collection has its anchor, the budget at its start, and its height so far.
        self.starts: list[tuple[str | None, int]] = []
        self.heights = [0]

    def feed(self, event: Any) -> None:
        origin = Origin(self.builder.document.name, event.start_mark.line + 1)
        if getattr(event, "tag", None) not in _TAGS:
            refuse(origin, f"the YAML tag {_place(event)} is not supported; {_QUOTE} !")
        if isinstance(event, yaml.ScalarEvent):
            # A long text counts as several values, so that aliases cannot multiply it freely.
            scalar = _Anchor(self._scalar(event), 1 + len(event.value) // 64, 0)
            self._add(scalar, origin)
            if event.anchor:
                self.anchors[event.anchor] = scalar
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                cause = "has no finished anchor before it"
                refuse(origin, f"the alias {_place(event)} {cause}; {_QUOTE} *")
            self._add(self.anchors[str(event.anchor)], origin)
        elif isinstance(event, yaml.CollectionStartEvent):
            self.starts.append((event.anchor, self.budget.values))
            self.heights.append(0)
            self.budget.spend_values(1, origin)
            self.builder.start({} if isinstance(event, yaml.MappingStartEvent) else [], origin.line)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._end()

    def _scalar(self, event: Any) -> str | None:
        text: str = event.value
        if event.style or event.tag or self.builder.expects_key:
            return text
        return None if text in _NULLS else _YamlScalar(text)

    def _add(self, item: _Anchor, origin: Origin) -> None:
        if not self.builder.expects_key or item.size > 1:
            self.budget.spend_values(item.size, origin)
        if self.builder.depth + item.height > MAX_DEPTH:
            refuse_depth(origin)
        self.heights[-1] = max(self.heights[-1], item.height)
        self.builder.add(item.value, origin.line)

    def _end(self) -> None:
        value = self.builder.end()
        if isinstance(value, dict) and "<<" in value:
            _merge_keys(value, value.pop("<<"))
        anchor, allowed_before = self.starts.pop()
        height = self.heights.pop() + 1
        self.heights[-1] = max(self.heights[-1], height)
        if anchor:
            self.anchors[anchor] = _Anchor(value, allowed_before - self.budget.values, height)


def _place(event: Any) -> str:
    """Returns the column, since a tag or an alias may be a password and must not be shown."""
    return f"at column {event.start_mark.column + 1}"


def _merge_keys(mapping: dict[str, Node], merged: Node) -> None:
    for parent in merged.value if isinstance(merged.value, list) else [merged]:
        if not isinstance(parent.value, dict):
            refuse(merged.origin, "<< takes a mapping, or a list of mappings")
        for key, node in parent.value.items():
            mapping.setdefault(key, node)


def parse(text: str, builder: TreeBuilder, budget: Budget) -> None:
    name = builder.document.name
    # A rough count of the values refuses a huge file before the slow parser starts.
    entries = sum(map(text.count, ("- ", ": ", ":\n")))
    budget.require_room(max(entries, text.count(",")), Origin(name))
    reader = _EventParser(builder, budget)
    try:
        for event in yaml.parse(text, Loader=_LOADER):
            if builder.root.value is not None and not builder.depth:
                _refuse_second_document(event, name)
            else:
                reader.feed(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        cause = ": ".join(filter(None, (error.context, error.problem)))
        refuse(Origin(name, line), f"invalid YAML: {cause}{_likely_cause(text, line)}")
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(int(error.character)))) + 1
        refuse(Origin(name, line), f"invalid YAML: {error.reason}")
    except (ValueError, OverflowError) as error:  # An escape is not a Unicode character.
        refuse(Origin(name), f"invalid YAML: {error}")


def _likely_cause(text: str, line: int) -> str:
    """Returns a hint about what the parser stumbled on. It may notice that one line late."""
    nearby = "\n".join(text.split("\n", line)[max(line - 2, 0) : line])
    return next((f" ({hint})" for sign, hint in _HINTS.items() if re.search(sign, nearby)), "")


def _refuse_second_document(event: Any, name: str) -> None:
    if isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
        line = event.start_mark.line + 1 if event.start_mark else 0
        refuse(Origin(name, line), "a second YAML document: give each layer a file of its own")
