"""This module walks a graph, such as a plan's requisites or a solution's dependencies."""

MYPY = False
if MYPY:
    from typing import Callable, Iterable, Iterator, List, Mapping, Optional, Sequence, Set, TypeVar

    T = TypeVar("T")


def walk(starts, neighbours, seen=None):
    # type: (Iterable[T], Callable[[T], Iterable[T]], Optional[Set[T]]) -> Iterator[T]
    """Yields the starts and all that they lead to, nearest first. It skips and extends `seen`."""
    seen = set() if seen is None else seen
    queue = [starts]
    for nodes in queue:
        for node in nodes:
            if node not in seen:
                seen.add(node)
                yield node
                queue.append(neighbours(node))


def reach(keys, edges, known=None):
    # type: (Iterable[str], Sequence[Mapping[str, Sequence[str]]], Optional[Set[str]]) -> List[str]
    """Returns the keys and all that the edges lead to from them. It skips and extends `known`."""
    return list(walk(keys, lambda key: [to for edge in edges for to in edge.get(key, ())], known))
