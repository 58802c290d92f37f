"""This module judges a choice of stream by what the repositories have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pkgbatch.plan.states import ModuleState
from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.records import ModuleSetting, Stream
from pkgbatch.providers import Database
from pkgbatch.text import listing, suggestion

Settings = Mapping[str, ModuleSetting]


def why_unknown(state: ModuleState, streams: Sequence[Stream]) -> str:
    """Says what the repositories lack, if anything. A module that is gone can still be reset."""
    own = [stream.name for stream in streams if stream.module == state.name]
    if state.ensure == "reset" or state.stream in own or (own and not state.stream):
        return ""
    if own:
        return f"the module {state.name} has no stream {state.stream}; it has {listing(own)}"
    hint = suggestion(state.name, {stream.module for stream in streams})
    return f"no module is named {state.name}{hint}" if streams else "no repository has modules"


def setting_of(state: ModuleState) -> ModuleSetting:
    return ModuleSetting(state.stream, disabled=state.ensure == "disabled")


def clashing(wanted: Settings, streams: Sequence[Stream], database: Database) -> list[Stream]:
    """Returns the enabled streams that cannot be active. `streams` were loaded under `wanted`."""
    if not any(setting.choice for setting in wanted.values()):
        return []  # A reset is the way out of any clash.
    chosen = {name: setting.stream for name, setting in {**database.modules, **wanted}.items()}
    return [s for s in streams if s.name == chosen.get(s.module) and not s.active]


def concerned(clashes: Sequence[Stream], streams: Sequence[Stream]) -> set[str]:
    """Returns the modules of a clash: its own, those that they need, and those that need them."""
    own = {stream.module for stream in clashes}
    users = (stream.module for stream in streams if not own.isdisjoint(stream.requires))
    return own.union(users, *(stream.requires for stream in clashes))


def why_clash(clashes: Sequence[Stream], streams: Sequence[Stream], database: Database) -> str:
    names = concerned(clashes, streams)
    enabled = (s for s in streams if s.name == database.module(s.module).stream)
    needs = dict.fromkeys(
        f"{stream} needs {module}:{' or '.join(own)}" if own else f"{stream} needs {module}"
        for stream in (*clashes, *enabled)
        for module, own in stream.requires.items()
        if stream.module in names and (module != "platform" or len(stream.requires) == 1)
    )
    cause = f"{listing(map(str, clashes))} cannot be used with the host's other streams"
    cure = "add a module state for each module that must change too"
    return "; ".join(filter(None, (cause, listing(needs), cure)))


def settings_for(wanted: Settings, streams: Sequence[Stream], database: Database) -> Settings:
    """Returns the settings to store. As dnf does, it also enables what the streams need."""
    active = {stream.module: stream for stream in streams if stream.active}
    needs = {name: list(stream.requires) for name, stream in active.items()}
    needed = reach((name for name, setting in wanted.items() if setting.stream), [needs])
    # What is needed comes first, so that a run that is killed half-way does not look finished.
    settings = {
        n: ModuleSetting(active[n].name) for n in needed if n in active.keys() - wanted.keys()
    }
    for name, setting in wanted.items():
        # A switch keeps those installed profiles that the new stream has too.
        offered = active[name].profiles if setting.stream else ()
        kept = tuple(profile for profile in database.module(name).profiles if profile in offered)
        settings[name] = setting._replace(profiles=kept)
    return {name: s for name, s in settings.items() if s.choice != database.module(name).choice}
