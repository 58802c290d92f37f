"""These subclasses of Salt's state compiler tell pkgbatch where a run begins and ends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import salt.state
import salt.version

from pkgbatch.integrations.salt import minion_settings
from pkgbatch.integrations.salt.ordering.lowstate import Low, tag_of
from pkgbatch.integrations.salt.running.state_run import StateRun
from pkgbatch.integrations.salt.shadowing import Substitute

TESTED_SERIES = (3006, 3008)
_RELOADS = ("reload_modules", "reload_grains", "reload_pillar", "force_reload_modules")

runs: dict[str, StateRun] = {}
"""Maps a compiler's `instance_id` to its run. A state may start a run inside of another."""


def why_untested() -> str | None:
    if salt.version.__saltstack_version__.major in TESTED_SERIES:
        return None
    tested = " and ".join(map(str, TESTED_SERIES))
    return f"it is tested with Salt {tested}, and this is Salt {salt.version.__saltstack_version__}"


def salt_package() -> object:
    """Returns what the name `salt` is to mean to the functions of the `state` module."""
    if why_untested():
        return salt
    return Substitute(
        salt, state=Substitute(salt.state, State=BatchingState, HighState=BatchingHighState)
    )


class BatchingState(salt.state.State):  # type: ignore[misc]
    numbered: dict[tuple[str, str], int] | None = None

    def call_chunks(self, chunks: list[Low], *args: Any, **kwargs: Any) -> Any:
        with self._running(chunks) as run:
            if run and run.settings.order == "graph" and not self.opts.get("test"):
                chunks[:] = run.sort_into_waves()
            return super().call_chunks(chunks, *args, **kwargs)

    def call(
        self, low: Low, chunks: Any = None, running: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        """`state.single` and `state.sls_id` call a state by itself, so nothing may join it."""
        with self._running([low]):
            returned = super().call(low, chunks, running, *args, **kwargs)
        run = runs.get(self.instance_id)
        is_real = not (self.opts.get("test") or self.mocked or "__prereq__" in low)
        if run and is_real and isinstance(returned, dict) and returned.get("changes"):
            run.early_start.after_a_change({*(running or ()), tag_of(low)})
        return returned

    def check_refresh(self, data: Low, ret: dict[str, Any]) -> None:
        """Modules are reloaded after a transaction, and not again for each state in it."""
        run = runs.get(self.instance_id)
        collected = run and data.get("state") == "pkg" and tag_of(data) in run.collected
        if not collected or any(map(data.get, _RELOADS)):
            super().check_refresh(data, ret)

    def module_refresh(self) -> None:
        from pkgbatch.integrations.salt.running.reloading import NarrowSearch

        super().module_refresh()
        for loader in (self.functions, self.states):
            NarrowSearch(loader).install()

    @contextmanager
    def _running(self, lows: Sequence[Low]) -> Iterator[StateRun | None]:
        """Yields None if no new run begins."""
        try:
            chosen = None if self.instance_id in runs else minion_settings.read(self.opts)
        except ValueError:  # Each package state will report the bad setting.
            chosen = None
        if chosen is None:
            yield None
            return
        run = runs[self.instance_id] = StateRun(self, lows, self.numbered, chosen)
        try:
            yield run
        finally:
            runs.pop(self.instance_id).close()


class BatchingHighState(salt.state.HighState):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.state.__class__ = BatchingState  # Salt names its own class there.

    def _handle_iorder(self, state: dict[str, Any]) -> Any:
        """Notes the orders that Salt gives out here. Afterwards they look like the author's."""
        lengths = {key: len(arguments) for key, arguments in _declarations(state)}
        returned = super()._handle_iorder(state)
        numbered = self.state.numbered = self.state.numbered or {}
        for key, arguments in _declarations(state):
            if len(arguments) > lengths[key]:
                numbered[key] = arguments[-1]["order"]
        return returned


def _declarations(state: dict[str, Any]) -> Iterator[tuple[tuple[str, str], list[Any]]]:
    """Yields the id, the kind and the arguments of each state in an SLS file."""
    for name, kinds in state.items():
        for kind, arguments in kinds.items() if isinstance(kinds, dict) else ():
            if isinstance(arguments, list):
                yield (name, kind), arguments
