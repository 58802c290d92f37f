"""`lock`: a dry run in which every package state runs, and what it would end with."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextlib import closing

from pkgbatch.api.session import Session
from pkgbatch.engine.context import Flag, RefreshPolicy
from pkgbatch.engine.host.host import Host
from pkgbatch.errors import LockError
from pkgbatch.events import Event
from pkgbatch.features.lockfile.lock_contents import Contents
from pkgbatch.features.lockfile.lock_format import Lock
from pkgbatch.features.lockfile.relocking import Collector
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import PackageState, RepositoryState
from pkgbatch.providers import ProviderError
from pkgbatch.scheduling.preview import PlannedBatch, preview

_UPGRADE = PackageState(id="the upgrade of the lock", upgrade="all")


def lock(
    plan: Plan,
    previous: Lock | None = None,
    *,
    upgrade: bool = False,
    provider: str | None = None,
    refresh: RefreshPolicy = "auto",
    ignore_repositories: Iterable[str] = (),
    on_event: Callable[[Event], object] | None = None,
    stop: Flag | None = None,
) -> Lock:
    """The builds that the plan would end with on this host, which stays as it is.

    What `previous` has is kept where it still fits, unless this host has a newer version.
    `upgrade` takes the newest versions instead, even of installed packages. Raises `LockError`,
    `PlanError` or `StartError`.
    """
    if not isinstance(ignore_repositories, str):
        ignore_repositories = tuple(ignore_repositories)  # Every try reads it.
    dropped: set[str] = set()
    while True:
        session = _Rehearsal(
            provider,
            dry_run=True,
            # Old metadata may list a version that no other host can get any more.
            refresh="always" if refresh == "auto" else refresh,
            on_event=on_event,
            stop=stop,
            strict=True,
            ignore_repositories=ignore_repositories,
        )
        with closing(session):
            try:
                return session.lock(plan, None if upgrade else previous, dropped, upgrade=upgrade)
            except LockError as error:
                in_the_way = session.collector.in_the_way() - dropped
                if error.report.errors or not in_the_way:
                    raise
                dropped |= in_the_way


class _Rehearsal(Session):
    def lock(
        self, plan: Plan, previous: Lock | None, dropped: Collection[str], *, upgrade: bool
    ) -> Lock:
        self._previous = previous
        self._dropped = dropped
        self._progress.open_ended = True
        self._secrets.runs_scripts = False
        self.schedule(plan)
        self._started()
        try:
            self.collector.begin()
            self._run_all(plan, upgrade=upgrade)
            if self.report().ok:
                locked = self._contents.lock(upgraded=upgrade)
        except ProviderError as error:
            self._context.errors.append(str(error))
        if not self.report().ok:
            raise LockError(self.report())
        return locked

    def _run_all(self, plan: Plan, *, upgrade: bool) -> None:
        """Gates, conditions and steps are passed over: another host may well run those states."""
        for stage in preview(plan):
            if isinstance(stage, RepositoryState):
                self.run(stage)
            elif isinstance(stage, PlannedBatch):
                self._contents.remember()
                self.install(stage.states)
        if upgrade and self.report().ok:
            self._contents.remember()
            self.collector.is_planned = False
            self.install([_UPGRADE])

    def _rules(self, host: Host) -> Collector:
        if self._previous:
            self._previous.expect_system(host.family)
        self._contents = Contents(host)
        previous = self._previous or Lock(system="")
        self.collector = Collector(host, previous, self._dropped, self._contents)
        return self.collector
