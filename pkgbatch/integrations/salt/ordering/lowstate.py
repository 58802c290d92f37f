"""A lowstate is Salt's list of compiled states, or chunks. This one resolves their requisites."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from pkgbatch.text import scrub

REQUISITES = (
    *("require", "watch", "onchanges", "onfail"),
    *("require_any", "watch_any", "onchanges_any", "onfail_any", "onfail_all"),
)

Low = Mapping[str, Any]
Numbered = Mapping[tuple[str, str], int]
"""Maps the id and the kind of each state without an `order` to the one that Salt gave it."""

_PLAINLY_NAMED = ("pkg", "file", "service", "user", "group")
_FIRST_AUTOMATIC_ORDER = 10_000

remembered = lru_cache(maxsize=2**13)
"""This caches a judgement of a chunk, since `explain` plays a run through many times."""


def tag_of(low: Low) -> str:
    return "{state}_|-{__id__}_|-{name}_|-{fun}".format_map(low)


@dataclass(eq=False)
class Chunk:
    low: Low
    tag: str
    requisites: dict[str, list[Chunk]] = field(default_factory=dict)
    unresolved: bool = False
    """It names a requisite that we cannot find."""
    in_prereq: bool = False
    explicit_order: object = None
    """This is its `order`, unless that is only Salt's numbering of the states."""

    @property
    def kind(self) -> str:
        return str(self.low["state"])

    @property
    def function(self) -> str:
        return f"{self.kind}.{self.low['fun']}"

    @property
    def label(self) -> str:
        """Names the state. A name that may be a command or a URL could hold a password."""
        name, state_id = str(self.low["name"]), str(self.low["__id__"])
        is_plain = name != state_id and self.kind in _PLAINLY_NAMED and "://" not in name
        return scrub(f"{self.function} {state_id}{f' ({name})' if is_plain else ''}")

    @property
    def saltenv(self) -> str:
        return str(self.low.get("saltenv") or self.low.get("__env__", "base"))

    @property
    def targets(self) -> list[Chunk]:
        return [target for targets in self.requisites.values() for target in targets]


class Lowstate:
    def __init__(self, lows: Iterable[Low], numbered: Numbered | None = None) -> None:
        """Without `numbered`, the orders that Salt would have given out count as its own."""
        self.chunks = {tag_of(low): Chunk(low, tag_of(low)) for low in lows}
        usual = range(_FIRST_AUTOMATIC_ORDER, _FIRST_AUTOMATIC_ORDER + len(self.chunks))
        for chunk in self.chunks.values():
            own = usual if numbered is None else [numbered.get((chunk.low["__id__"], chunk.kind))]
            order = chunk.low.get("order")
            # Each of a state's `names` adds a fraction.
            order = int(order) if isinstance(order, float) else order
            chunk.explicit_order = None if order in own else order
        self._by_name: dict[str, list[Chunk]] = defaultdict(list)
        self._by_sls: dict[str, list[Chunk]] = defaultdict(list)
        for chunk in self.chunks.values():
            for name in {str(chunk.low["name"]), str(chunk.low["__id__"])}:
                self._by_name[name].append(chunk)
            for sls in {chunk.low.get("__sls__"), *chunk.low.get("__sls_included_from__", ())}:
                self._by_sls[str(sls)].append(chunk)
        for chunk in self.chunks.values():
            self._resolve(chunk)

    def _resolve(self, chunk: Chunk) -> None:
        for kind in (*REQUISITES, "prereq", "prerequired"):
            references = chunk.low.get(kind) or ()
            for reference in references if isinstance(references, Sequence) else [None]:
                found = [target for target in self._find(reference) if target is not chunk]
                chunk.unresolved |= not found
                if kind.startswith("prereq"):
                    for party in (chunk, *found):
                        party.in_prereq = True
                else:
                    chunk.requisites.setdefault(kind, []).extend(found)

    def _find(self, reference: object) -> list[Chunk]:
        """Returns what either 3006 or 3008 matches, since a surplus only costs a batch."""
        if isinstance(reference, Mapping) and len(reference) == 1:
            ((key, value),) = reference.items()
            kind = str(key).partition(".")[0]
        else:
            kind, value = "id", reference
        index, pattern = self._by_sls if kind == "sls" else self._by_name, str(value)
        names = (
            [n for n in index if fnmatchcase(n, pattern)]
            if set("*?[") & set(pattern)
            else [pattern]
        )
        found = (chunk for name in names for chunk in index.get(name, ()))
        return [chunk for chunk in found if kind in ("id", "sls", chunk.kind)]

    def still_to_run(self, finished: Collection[str]) -> Iterator[Chunk]:
        """Yields the chunks in the order of the run. 3006 may list one before its requisites."""
        seen = set(finished)
        trail: list[tuple[Chunk | None, Iterator[Chunk]]] = [(None, iter(self.chunks.values()))]
        while trail:
            if following := next((c for c in trail[-1][1] if c.tag not in seen), None):
                seen.add(following.tag)
                trail.append((following, iter(following.targets)))
            elif chunk := trail.pop()[0]:
                yield chunk
