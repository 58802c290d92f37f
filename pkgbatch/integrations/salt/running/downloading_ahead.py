"""This module chooses the states to download for, and starts before the first of them runs."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from pkgbatch.integrations.salt.ordering import pkg_options
from pkgbatch.integrations.salt.ordering.conditions import open_gate
from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.running.stock import PkgModule

if TYPE_CHECKING:
    from pkgbatch.integrations.salt.running.state_run import StateRun

_CACHED_LIST = "pkg.list_pkgs"

_log = logging.getLogger(__name__)


def states_for(run: StateRun, chunks: Iterable[Chunk], family: str) -> Iterator[dict[str, Any]]:
    from pkgbatch.integrations.salt.running.probe import is_skipped
    from pkgbatch.integrations.salt.running.translation import to_download

    for chunk in chunks:
        may_have_work = _installs_by_name(chunk, family) and chunk not in run.idle
        if may_have_work and not is_skipped(run.compiler, chunk):
            yield to_download(chunk, family)


def unconditional(chunks: Iterable[Chunk]) -> list[Chunk]:
    """Leaves out the package states that a gate or a requisite may yet skip."""
    return [
        chunk
        for chunk in filter(pkg_options.is_package_state, chunks)
        if not (open_gate(chunk) or any(kind.startswith("on") for kind in chunk.requisites))
    ]


def _installs_by_name(chunk: Chunk, family: str) -> bool:
    is_ours = not pkg_options.why_stock(chunk, family)
    return is_ours and not (pkg_options.removes(chunk) or chunk.low.get("sources"))


class EarlyStart:
    """It waits for a state to change something, so that a converged run pays nothing."""

    def __init__(self, run: StateRun) -> None:
        self._run = run
        self._is_over = False
        self._obstacle = ""
        """This is the tag of a state that sets up the manager, which no download may precede."""

    def after_a_change(self, finished: Collection[str]) -> None:
        is_due = not self._obstacle or self._obstacle in finished
        if is_due and not (self._is_over or self._run.session.has_started):
            try:
                self._consider(list(self._run.lowstate.still_to_run(finished)))
            except Exception as error:  # No state is running, so it would end the whole run.
                _log.info("pkgbatch does not download early: %s", type(error).__name__)
                self._is_over = True

    def _consider(self, later: Sequence[Chunk]) -> None:
        run = self._run
        sure = unconditional(later)
        module = PkgModule.of(run.compiler.functions if sure else {})
        family = module.family or ""
        first = self._first_missing(sure, family) if family else None
        if first is None or first is later[0]:  # Its own transaction is about to start.
            self._is_over = True
            return
        from pkgbatch.integrations.salt.running.probe import policy_of

        policy = policy_of(run.compiler, run.settings, family)
        before = takewhile(lambda chunk: chunk is not first, later)
        obstacles = [chunk for chunk in before if policy.why_manager(chunk)]
        if obstacles:
            self._obstacle = obstacles[-1].tag
        else:
            self._is_over = True
            run.session.prefetch(module, states_for(run, sure, family))

    def _first_missing(self, chunks: Iterable[Chunk], family: str) -> Chunk | None:
        installing = [chunk for chunk in chunks if _installs_by_name(chunk, family)]
        installed = self._installed() if installing else ()
        return next((c for c in installing if pkg_options.packages(c).keys() - installed), None)

    def _installed(self) -> Collection[str]:
        """Leaves Salt's cache of the list as it was, since a command may yet install something."""
        compiler = self._run.compiler
        was_cached = _CACHED_LIST in compiler.state_con
        try:
            return set(compiler.functions["pkg.list_pkgs"]())
        finally:
            if not was_cached:
                compiler.state_con.pop(_CACHED_LIST, None)
