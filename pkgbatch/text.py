"""Makes other people's text safe to store and to show, and helps to word messages."""

from __future__ import annotations

import re
from collections.abc import Iterable

__all__ = ["counted", "listing", "one_line", "printable", "quote", "scrub", "suggestion"]

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_QUERY = re.compile(r"(://[^\s?]{1,2048}\?)[^\s'\")\]]+")


def printable(text: str) -> str:
    """Spells out control characters, so that the text cannot drive a terminal."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """Spells out newlines and tabs too, so that the text cannot forge a line of output."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def scrub(text: str) -> str:
    """Prepares a tool's output for a report: printable, and without credentials in URLs."""
    if "://" in text:
        text = _QUERY.sub(r"\1***", _USERINFO.sub("***@", text))
    return printable(text.replace("\r\n", "\n"))


def quote(text: str, limit: int = 80) -> str:
    return "'" + one_line(text if len(text) <= limit else text[:limit] + "...") + "'"


def listing(names: Iterable[str], limit: int = 8, separator: str = ", ") -> str:
    names = list(names)
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return separator.join(names[:limit]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def nearest(word: str, known: Iterable[str], cutoff: float) -> str:
    """Returns the known word that is most like this one, or "" if none is close."""
    import difflib

    return next(iter(difflib.get_close_matches(word[:100], list(known), n=1, cutoff=cutoff)), "")


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Returns a "did you mean" clause for a misspelt word, or "" if no known word is close."""
    near = nearest(word, known, cutoff)
    return f" (did you mean {quote(near)}?)" if near else ""
