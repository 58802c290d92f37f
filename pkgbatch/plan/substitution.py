"""Replaces `${NAME}` in the names, versions, URLs and suites of a written state.

It works on the parsed values, once, so a value can never become a key, a list or a second variable.
"""

from __future__ import annotations

import re

from pkgbatch.errors import Problem
from pkgbatch.plan.origins import KeyPath, Node
from pkgbatch.plan.variables import NAME, Variables
from pkgbatch.text import quote

_PLACES = (
    *((key,) for key in ("packages", "without", "exclude", "from_repo", "module", "architectures")),
    *(("repository", key) for key in ("key", "fingerprint")),
    *(("repository", "apt", key) for key in ("uris", "suites", "components", "architectures")),
    *(("repository", "rpm", key) for key in ("baseurl", "metalink", "mirrorlist")),
)
_ON_THE_WAY = {place[:length] for place in _PLACES for length in range(len(place))}
_REFERENCE = re.compile(r"\$\{([^{}]*)\}?")
_OF_A_SHELL = re.compile(rf"\$({NAME.pattern})", re.ASCII)
_OF_DNF = ("releasever", "releasever_major", "releasever_minor", "basearch")
_MAX_ADDED = 64 * 2**20


class Substitution:
    def __init__(self, variables: Variables, problems: list[Problem]) -> None:
        self.used: set[str] = set()
        self._variables = variables
        self._problems = problems
        self._added = 0
        self._is_skipped = False

    def of_state(self, state: Node, *, is_skipped: bool = False) -> Node:
        """A state that is skipped here may use a variable that has a value only elsewhere."""
        self._is_skipped = is_skipped
        return self._within(state, ())

    def _within(self, node: Node, path: KeyPath) -> Node:
        if path in _PLACES:
            return self._throughout(node, path)
        if path in _ON_THE_WAY and isinstance(node.value, dict):
            return node.holding({k: self._within(v, (*path, k)) for k, v in node.value.items()})
        return node

    def _throughout(self, node: Node, path: KeyPath) -> Node:
        value = node.value
        if isinstance(value, list):
            return node.holding([self._throughout(item, path) for item in value])
        if isinstance(value, dict):  # A key may be a package's name.
            pairs = (
                (self._text(k, v, path), self._throughout(v, (*path, k))) for k, v in value.items()
            )
            return node.holding(dict(pairs))
        if isinstance(value, str) and "$" in value:
            return node.holding(self._text(value, node, path))
        return node

    def _text(self, text: str, node: Node, path: KeyPath) -> str:
        try:
            self._require_braces(text, path)
            return _REFERENCE.sub(lambda found: self._value(found, path), text)
        except ValueError as error:
            self._problems.append(Problem(node.origin, str(error)))
            return text

    def _require_braces(self, text: str, path: KeyPath) -> None:
        """A shell's `$NAME` is never part of a package's name, but a path or a URL may have it."""
        if path[0] != "packages" or "/" in text or path[-1] == "file":
            return
        for name in (name for name in _OF_A_SHELL.findall(text) if name in self._variables):
            raise ValueError(f"${name} needs braces; write ${{{name}}}")

    def _value(self, reference: re.Match[str], path: KeyPath) -> str:
        name = reference[1]
        self.used.add(name)
        value = self._variables.value(name)
        if not reference[0].endswith("}") or value is None:
            return self._without_value(reference, path)
        if path[0] == "repository" and " " in value:  # These keys split their text into words.
            raise ValueError(f"the value of {name} has a space, and must be one word here")
        self._added += len(value)
        if self._added > _MAX_ADDED:
            raise ValueError(f"the variables add more than the limit of {_MAX_ADDED >> 20} MiB")
        return value

    def _without_value(self, reference: re.Match[str], path: KeyPath) -> str:
        name = reference[1]
        variables = self._variables
        if name not in variables.given and self._is_dnfs(name, path):
            return reference[0]
        if not (reference[0].endswith("}") and NAME.fullmatch(name)):
            shown = "a ${" if "://" in reference.string else quote(reference[0])
            raise ValueError(f"{shown} is not a variable; write ${{NAME}}, with no expression")
        if name in variables and self._is_skipped:
            return "0"  # The state must still be valid, and this fits a name and a version.
        if name in variables and {"apt", "rpm"}.intersection(path) - {variables.value("family")}:
            return reference[0]  # It is in the other family's part.
        raise ValueError(variables.why_no_value(name))

    def _is_dnfs(self, name: str, path: KeyPath) -> bool:
        """Tells whether the place is a URL or an id in which dnf fills in its own variables."""
        if path[:2] == ("repository", "rpm"):
            return True
        is_shared = path[-1] in ("from_repo", "key", "url")
        return is_shared and (name in _OF_DNF or self._variables.value("family") == "rpm")
