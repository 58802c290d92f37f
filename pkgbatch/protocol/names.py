"""These functions recognise package names in a want and in a manager's message."""

from __future__ import absolute_import

import re

MYPY = False
if MYPY:
    from typing import List


def is_pattern(target):
    # type: (str) -> bool
    return not set("*?[").isdisjoint(target)


def words_of(message):
    # type: (str) -> List[str]
    """Returns the words of a manager's message that may be packages."""
    return [word.rstrip(":.") for word in re.split(r"[\s\"'/(),]+", message)]
