"""This module judges a choice of stream by what the repositories have."""

from __future__ import annotations

from collections.abc import Sequence

from pkgbatch.plan.states import ModuleState
from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.records import ModuleSetting, Stream
from pkgbatch.providers import Database, Unsolvable
from pkgbatch.text import listing, suggestion


def why_unknown(state: ModuleState, streams: Sequence[Stream]) -> str:
    """Says what the repositories lack, if anything. A module that is gone can still be reset."""
    own = [stream.name for stream in streams if stream.module == state.name]
    if state.ensure == "reset" or state.stream in own or (own and not state.stream):
        return ""
    if own:
        return f"the module {state.name} has no stream {state.stream}; it has {listing(own)}"
    hint = suggestion(state.name, {stream.module for stream in streams})
    return f"no module is named {state.name}{hint}" if streams else "no repository has modules"


def settings_for(
    module: str, wanted: ModuleSetting, streams: Sequence[Stream], database: Database
) -> dict[str, ModuleSetting]:
    """Returns the settings to store. As dnf does, it also enables what the stream needs.

    `streams` were loaded under the wanted setting. Raises `Unsolvable` if they do not fit together.
    """
    if wanted != ModuleSetting():  # A reset is the way out of any clash.
        chosen = {**database.modules, module: wanted}
        enabled = (s for s in streams if s.name == chosen.get(s.module, ModuleSetting()).stream)
        if broken := [stream for stream in enabled if not stream.active]:
            raise Unsolvable("; ".join(_why_inactive(stream, streams) for stream in broken))
    active = {stream.module: stream for stream in streams if stream.active}
    needs = {name: list(stream.requires) for name, stream in active.items()}
    needed = (name for name in reach([module] * bool(wanted.stream), [needs]) if name in active)
    if wanted.stream:  # A switch keeps those installed profiles that the new stream has too.
        kept = (
            name for name in database.module(module).profiles if name in active[module].profiles
        )
        wanted = wanted._replace(profiles=tuple(kept))
    settings = {name: ModuleSetting(active[name].name) for name in needed if name != module}
    settings[module] = wanted  # It comes last, so that a killed run does not look finished.
    return {name: s for name, s in settings.items() if s.choice != database.module(name).choice}


def _why_inactive(stream: Stream, streams: Sequence[Stream]) -> str:
    needs = [
        f"{module}:{' or '.join(names)}" if names else module
        for module, names in stream.requires.items()
    ]
    rivals = [str(other) for other in streams if other.active and stream.module in other.requires]
    causes = [f"it needs {listing(needs)}"] * bool(needs)
    causes += [f"{listing(rivals)} may need another stream"] * bool(rivals)
    return f"the stream {stream} cannot be used with the host's modules ({', and '.join(causes)})"
