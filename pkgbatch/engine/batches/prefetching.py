"""A `Prefetcher` chooses what to download ahead, and starts on it before the first transaction."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from pkgbatch.engine.batches.requests import request_for
from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.freshness import Freshness
from pkgbatch.engine.host.host import Host
from pkgbatch.plan.states import PackageState, Step
from pkgbatch.protocol.records import Options, Scope
from pkgbatch.providers import ProviderError, Want
from pkgbatch.scheduling.options import options_for

_MAX_WANTS = 1000


class Prefetcher:
    def __init__(self, host: Host, freshness: Freshness, policy: Policy) -> None:
        self._host = host
        self._freshness = freshness
        self._policy = policy
        self._has_looked = False

    def upcoming(self, options: Options, later: Iterable[PackageState]) -> list[Want]:
        """Returns what later batches with these options will want, if all goes well."""
        self._has_looked = True
        if not self._host.context.prefetch:
            return []
        wants = (
            want
            for state in later
            if not state.removes and state.from_repo == options.from_repo
            if state.recommends in (options.recommends, None)
            for want in request_for(state, self._host.family).wants
            if want.kind == "name"
        )
        return list(islice(wants, _MAX_WANTS))

    def start_early(self, later: Iterable[PackageState], before: Step | None = None) -> None:
        """Acts once, and not after a first batch, whose transaction has started the download."""
        host, context = self._host, self._host.context
        if self._has_looked or context.dry_run or not context.prefetch:
            return
        states = [state for state in later if state.packages and not state.removes]
        if not states or self._freshness.will_refresh(states):  # Other versions may be due.
            return
        with suppress(ProviderError):  # The states will say why, in their turn.
            unmet = self._unmet(states)
            if unmet and before and _may_set_up_the_manager(before):
                return
            self._has_looked = True
            if unmet:
                options = options_for(unmet[:1])
                scope = Scope(options, pins=self._policy.pins, decompress=context.decompress)
                host.load_and_prefetch(self.upcoming(options, unmet), scope)

    def _unmet(self, states: Sequence[PackageState]) -> list[PackageState]:
        requests = (request_for(state, self._host.family) for state in states)
        named = [r for r in requests if all(want.kind == "name" for want in r.wants)]
        return [r.state for r, outcome in self._host.inspect(named).items() if not outcome.met]


def _may_set_up_the_manager(step: Step) -> bool:
    from pkgbatch.footprints import ManagerConfiguration  # A converged run need not import it.

    command = step.run if isinstance(step.run, str) else " ".join(step.run or ())
    return step.refresh or bool(ManagerConfiguration().changed_by_command(command))
