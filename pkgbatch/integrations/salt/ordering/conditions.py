"""These functions say what keeps a state in its own place, whatever the packages are."""

from __future__ import annotations

from collections.abc import Mapping

from pkgbatch.integrations.salt.ordering import pkg_options
from pkgbatch.integrations.salt.ordering.lowstate import Chunk

_GRAIN_FUNCTIONS = {
    *("match.grain", "match.grain_pcre", "grains.get", "grains.equals", "grains.has_value"),
}


def stops_the_run(chunk: Chunk) -> str | None:
    """Says why nothing may pass this state, whatever the author vouches for."""
    for key in ("failhard", "reload_grains", "reload_pillar"):
        if chunk.low.get(key):
            return f"has {key}"
    return "is part of a prereq" if chunk.in_prereq else None


def open_gate(chunk: Chunk) -> str | None:
    """Returns a gate that cannot be judged before its turn, since it reads more than grains."""
    for gate in (gate for gate in pkg_options.GATES if gate in chunk.low):
        checks = chunk.low[gate] if isinstance(chunk.low[gate], list) else [chunk.low[gate]]
        if "__slot__" in str(checks) or not all(
            isinstance(check, Mapping) and check.get("fun") in _GRAIN_FUNCTIONS for check in checks
        ):
            return gate
    return None


def why_not_movable(chunk: Chunk, family: str) -> str | None:
    """Says why it cannot join another state's transaction, even once its requisites are met."""
    if reason := pkg_options.why_stock(chunk, family):
        return f"runs through stock Salt: {reason}"
    if gate := open_gate(chunk):
        return f"has {gate}"
    if chunk.unresolved:
        return "has a requisite that cannot be found"
    # 3006 and 3008 judge the other requisites differently.
    return next((f"has {k}" for k in chunk.requisites if k not in ("require", "watch")), None)
