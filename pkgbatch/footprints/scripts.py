"""These functions find the words and paths in a script, and the paths inside any other file."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import IO, NamedTuple

MAX_SCRIPT_BYTES = 2**19

_COMMENT = re.compile(r"^[ \t]*#(?!!).*", re.MULTILINE)
_ASSIGNED = re.compile(r"\b(\w+)=|\b(?:for|read)[ \t]+(?:-r[ \t]+)?(\w+)")
_CONSTANT = re.compile(r"\b(\w+)=[\"']?([\w./+@-]+)[\"']?(?=[\s;]|$)")
_VARIABLE = re.compile(r"\$\{([\w@*]+)\}|\$([\w@*]\w*)")
_COMPUTED = re.compile(r"\$\([^()\s]*\s[^()]*\)(?=[\w./-])|(?<=/)(\$\([^()]*\)|`[^`]*`|\$\{.*?\})")
_TOKEN = re.compile(r"[\w.+@*?/-]+")
_ENTERED = re.compile(r"\b(?:cd|pushd)[ \t]+[\"']?\**(/[\w.+@*/-]+)")
_RUNS_NOTHING = re.compile(
    r"(?m)(^|;;|\bin\b)[ \t]*[^\s()`]+\)|\bdpkg --compare-versions[^;&|\n`(]*"
)
"""This matches a pattern of `case`, and a comparison of versions."""
_BETWEEN_COMMANDS = re.compile(r"[;&|(){}`\n]")
_BEFORE_A_COMMAND = re.compile(
    r"^(\s*(if|then|elif|else|while|until|do|!|\w+=(\"[^\"]*\"|'[^']*'|\S*))(?!\S))*"
)
_FUNCTION = re.compile(r"(\w+)[ \t]*\(\)")
_RUNS_OTHERS = re.compile(
    r"(.*/)?(command|which|type|hash|pathfind|exec|eval|env|nice|nohup|timeout|xargs|flock|su|sudo"
    r"|runuser|setpriv|start-stop-daemon|\.|source|(ba|da)?sh|perl|python[\d.]*|dpkg(-query)?|rpm)"
)
_ROOTS = "etc|var|srv|opt|run|home|root|usr|tmp|mnt|boot|lib|lib64|bin|sbin"
_EMBEDDED_PATH = re.compile(rf"/(?:{_ROOTS})/[\w.+@/-]{{1,255}}".encode())
_OVERLAP = 512
_BLOCK = 2**20


class Script(NamedTuple):
    words: frozenset[str]
    """These are its bare words, and the last part of each path."""
    paths: frozenset[str]
    """These are absolute. A star stands for what is known only when the script runs."""
    commands: frozenset[str]
    """These are the words that it may run, or look up as a program or as a package."""


@lru_cache(maxsize=2**12)
def parse(text: str) -> Script:
    plain = _with_values(_COMMENT.sub("", text)).replace("\\\n", " ")
    # The inside of a substitution is code too, so the text is read with and without it.
    tokens = set(_TOKEN.findall(f"{plain} {_COMPUTED.sub('*', plain)}".replace('"', "")))
    rooted = [token.lstrip("*") for token in tokens if re.match(r"\**/[\w.]", token)]
    relative = [token for token in tokens if re.match(r"(\.+/)*\w", token)]
    rooted += [f"{folder}/{token}" for folder in _ENTERED.findall(plain) for token in relative]
    return Script(
        _names(tokens), frozenset(map(os.path.normpath, rooted)), _names(_commands(plain))
    )


def _commands(code: str) -> set[str]:
    """Returns the first word of each command, and every word of one that runs or finds others."""
    commands, values = set[str](), set[str]()
    take_values = {"for", "set", "local", "export", *_FUNCTION.findall(code)}
    for part in _BETWEEN_COMMANDS.split(_RUNS_NOTHING.sub(";", code)):
        command = _BEFORE_A_COMMAND.sub("", part)
        first, *rest = _TOKEN.findall(command) or [""]
        commands.update([first, *rest] if _RUNS_OTHERS.fullmatch(first) else [first])
        values.update(
            _TOKEN.findall(part.removesuffix(command)), rest if first in take_values else ()
        )
    # A name that is in a variable may be any word that a variable is given.
    return commands | values if "*" in commands else commands


def _names(tokens: Iterable[str]) -> frozenset[str]:
    return frozenset(token.rpartition("/")[2].strip("*") for token in tokens) - {""}


def _with_values(code: str) -> str:
    """Puts in each variable that is set once and to a constant, and a star for any other."""
    times_set = Counter(name or loop for name, loop in _ASSIGNED.findall(code))
    values = {name: value for name, value in _CONSTANT.findall(code) if times_set[name] == 1}
    return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], "*"), code)


class Program(NamedTuple):
    text: str
    """This is empty for a binary, and for a file that is too long to be a script."""
    paths: frozenset[str]


def read_program(stream: IO[bytes]) -> Program:
    first = stream.read(_BLOCK)
    paths, block, tail = set(), first, b""
    while block:
        paths.update(_EMBEDDED_PATH.findall(tail + block))
        tail, block = block[-_OVERLAP:], stream.read(_BLOCK)
    is_text = len(first) <= MAX_SCRIPT_BYTES and b"\0" not in first
    return Program(os.fsdecode(first) if is_text else "", frozenset(map(os.fsdecode, paths)))
