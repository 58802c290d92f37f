"""Follows a solution's `requires` and `attracts`, for the engine and the workers alike."""

from __future__ import absolute_import

MYPY = False
if MYPY:
    from typing import Iterable, List, Mapping, Optional, Sequence, Set


def reach(keys, edges, known=None):
    # type: (Iterable[str], Sequence[Mapping[str, Sequence[str]]], Optional[Set[str]]) -> List[str]
    """The keys and all that follows from them, apart from what is `known`, which grows."""
    known = set() if known is None else known
    found = [key for key in dict.fromkeys(keys) if key not in known]
    known.update(found)
    for key in found:
        for target in (target for edge in edges for target in edge.get(key, ())):
            if target not in known:
                known.add(target)
                found.append(target)
    return found
