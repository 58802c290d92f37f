"""This module reads the `pkgbatch` key of the minion's configuration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from pkgbatch.integrations.salt.ordering.lowstate import Chunk

ORDERS = ("auto", "declared", "graph")


class MinionSettings(NamedTuple):
    order: str = "auto"
    provider: str | None = None
    """The default is the manager that Salt's own `pkg` module uses."""
    lock_timeout: float = 300
    harmless: Sequence[str | Mapping[str, str]] = ()

    def vouches_for(self, chunk: Chunk) -> bool:
        if not self.harmless:
            return False
        low = chunk.low
        state = [low["__id__"], low["name"]]
        kind, sls = [chunk.kind, chunk.function], [low.get("__sls__")]
        names = {chunk.kind: state, "id": state, "kind": kind, "sls": sls, "": state + kind + sls}
        return any(
            str(name) == pattern or fnmatchcase(str(name), pattern)
            for entry in self.harmless
            for key, pattern in (entry.items() if isinstance(entry, Mapping) else [("", entry)])
            for name in names.get(key, ())
        )


def is_enabled(opts: Mapping[str, Any]) -> bool:
    value = opts.get("pkgbatch")
    return isinstance(value, Mapping) or bool(value)


def read(opts: Mapping[str, Any], **overrides: object) -> MinionSettings:
    """Raises `ValueError`: a misspelt order must not quietly become a bolder one."""
    value = opts.get("pkgbatch") or {}
    if not isinstance(value, (bool, Mapping)):
        raise ValueError("the minion setting pkgbatch must be true, false or a mapping")
    given = {**(value if isinstance(value, Mapping) else {}), **overrides}
    if unknown := sorted(map(str, given.keys() - set(MinionSettings._fields))):
        known = ", ".join(MinionSettings._fields)
        raise ValueError(f"the minion setting pkgbatch has no key {unknown[0]!r}; it has {known}")
    settings = MinionSettings(**{**given, "harmless": _entries(given.get("harmless"))})
    if settings.order not in ORDERS:
        raise ValueError(f"the minion setting pkgbatch:order must be one of {', '.join(ORDERS)}")
    if not isinstance(settings.lock_timeout, (int, float)):
        raise ValueError("the minion setting pkgbatch:lock_timeout must be a number of seconds")
    return settings


def _entries(harmless: object) -> list[Any]:
    entries = harmless if isinstance(harmless, list) else [] if harmless is None else [harmless]
    for entry in entries:
        texts = entry.values() if isinstance(entry, Mapping) else [entry]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError(
                f"the minion setting pkgbatch:harmless has {entry!r}; it is a list whose entries "
                "are like `id: build-docs`, `kind: cmd.run` or `sls: users.*`, with numbers quoted"
            )
    return entries
