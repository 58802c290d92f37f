"""This module keeps what one run of states has done ahead of their turns."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pkgbatch.integrations.salt.minion_settings import MinionSettings
from pkgbatch.integrations.salt.ordering import pkg_options
from pkgbatch.integrations.salt.ordering.lowstate import Chunk, Low, Lowstate, Numbered, tag_of
from pkgbatch.integrations.salt.running.downloading_ahead import EarlyStart
from pkgbatch.integrations.salt.running.pending import PendingChanges
from pkgbatch.integrations.salt.running.salt_session import SaltSession
from pkgbatch.integrations.salt.running.stock import PkgModule

if TYPE_CHECKING:
    from pkgbatch.footprints import Footprint

_log = logging.getLogger(__name__)


class StateRun:
    def __init__(
        self,
        compiler: Any,
        lows: Sequence[Low],
        numbered: Numbered | None,
        settings: MinionSettings,
    ) -> None:
        self.compiler, self.settings = compiler, settings
        self._lows, self._numbered = lows, numbered
        self.session = SaltSession(settings)
        self.early_start = EarlyStart(self)
        self.idle: set[Chunk] = set()
        """These later states have nothing to do. Each is asked only once, as that can be slow."""
        self.early: dict[str, bool] = {}
        """Maps the tag of each state that ran early to whether it need only report its changes."""
        self.collected: set[str] = set()
        """These are the tags of the states that only reported what was done for them earlier."""
        self.footprints: dict[str, Footprint] = {}
        """These are the footprints of package states that wait while others pass them."""

    @cached_property
    def lowstate(self) -> Lowstate:
        return Lowstate(self._lows, self._numbered)

    @cached_property
    def pending(self) -> PendingChanges:
        pending, chunks = PendingChanges(), self.lowstate.chunks
        if pending.tags:  # An earlier run was cut short, and this one may have other states.
            batched = filter(pkg_options.is_package_state, reversed(chunks.values()))
            askers = {
                n: c.tag
                for c in batched
                if not pkg_options.removes(c)
                for n in pkg_options.wishes(c)
            }
            pending.hand_over(askers, chunks)
        return pending

    def begin_turn(self, chunk: Chunk, finished: Collection[str]) -> None:
        self.collected.discard(chunk.tag)  # It may be a retry.
        waiting = (tag for tag in self.pending.tags if tag in self.lowstate.chunks)
        self.pending.due = {tag for tag in waiting if tag == chunk.tag or tag not in finished}

    def sort_into_waves(self) -> list[Low]:
        # Under any other order, a converged run need not import what judges states.
        from pkgbatch.integrations.salt.ordering.waves import in_waves
        from pkgbatch.integrations.salt.running.probe import policy_of

        family = PkgModule.of(self.compiler.functions).family
        if not family or self.compiler.opts.get("failhard"):
            return list(self._lows)
        # 3008 lists the target of a prereq twice, and the second time is its real turn.
        latest_first = {tag_of(low): low for low in reversed(self._lows)}
        self.lowstate = Lowstate(reversed(latest_first.values()), self._numbered)
        chunks = in_waves(self.lowstate, policy_of(self.compiler, self.settings, family))
        self.lowstate.chunks = {chunk.tag: chunk for chunk in chunks}
        return [chunk.low for chunk in chunks]

    def close(self) -> None:
        self.session.close()
        if self.early and (names := ", ".join(self.pending.unreported(self.early))):
            _log.warning("pkgbatch changed %s for states that will say so when they run", names)
