"""A `Secret` holds a value that must reach only the program that needs it."""

MYPY = False
if MYPY:
    from typing import NoReturn

MASK = "***"

_LOCALE_CATEGORIES = """
    ALL ADDRESS COLLATE CTYPE IDENTIFICATION MEASUREMENT MESSAGES MONETARY NAME NUMERIC PAPER
    TELEPHONE TIME
"""
PUBLIC_VARIABLES = frozenset(
    ["PATH", "HOME", "TZ", "LANG", "LANGUAGE"] + ["LC_" + c for c in _LOCALE_CATEGORIES.split()]
)
"""Their values are all over ordinary output, so they are the only ones that are not masked."""


class Secret(object):
    """A secret prints as `***`. It is no `str`, so only `reveal` can put it in a file or a log."""

    __slots__ = ("_value",)

    def __init__(self, value):
        # type: (str) -> None
        self._value = value

    def reveal(self):
        # type: () -> str
        return self._value

    def __repr__(self):
        # type: () -> str
        return "Secret(%r)" % MASK

    def __str__(self):
        # type: () -> str
        return MASK

    def __format__(self, layout):
        # type: (str) -> str
        return format(MASK, layout)

    def __eq__(self, other):
        # type: (object) -> bool
        return other == self._value

    def __ne__(self, other):
        # type: (object) -> bool
        return not self == other

    def __hash__(self):
        # type: () -> int
        return hash(self._value)

    def __deepcopy__(self, _copies):
        # type: (object) -> Secret
        return self

    def __copy__(self):
        # type: () -> Secret
        return self

    def __reduce_ex__(self, _protocol):
        # type: (object) -> NoReturn
        """Both pickle and `yaml.dump` would write the value."""
        raise TypeError("a secret cannot be stored; call reveal() for its value")
