"""`lock` makes a dry run of every package state, and keeps the builds that it ends with."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from pkgbatch.engine.context import Context, Flag, RefreshPolicy, repository_names
from pkgbatch.engine.core import Engine
from pkgbatch.errors import LockError, PlanError, Problem
from pkgbatch.events import Event
from pkgbatch.features.archives.supplier import place_of
from pkgbatch.features.foreign_architectures import add_architectures
from pkgbatch.features.lockfile.lock_contents import LockContents
from pkgbatch.features.lockfile.lock_format import Lock
from pkgbatch.features.lockfile.lock_saving import Archiver
from pkgbatch.features.lockfile.relocking import Collector
from pkgbatch.features.modularity.module_runner import run_module_state
from pkgbatch.features.repositories.keeper import RepositoryKeeper
from pkgbatch.loading.loader import PlanSource, as_plan
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import ArchitectureState, ModuleState, PackageState, RepositoryState
from pkgbatch.plan.urls import Url
from pkgbatch.providers import ProviderError
from pkgbatch.scheduling.preview import PlannedBatch, preview

_UPGRADE = PackageState(id="the upgrade of the lock", upgrade="all")


def lock(
    plan: PlanSource,
    previous: Lock | None = None,
    *,
    upgrade: bool = False,
    archives: str | os.PathLike[str] | None = None,
    provider: str | None = None,
    refresh: RefreshPolicy = "auto",
    ignore_repositories: Iterable[str] = (),
    on_event: Callable[[Event], object] | None = None,
    stop: Flag | None = None,
) -> Lock:
    """Returns the builds that the plan would end with on this host, which stays as it is.

    What `previous` has is kept where it still fits, unless this host has a newer version.
    `upgrade` takes the newest versions instead, even of installed packages. Every locked file is
    saved in the folder `archives`. Raises `LockError`, `PlanError` or `StartError`.
    """
    plan = as_plan(plan)
    folder = None if archives is None else place_of(archives)
    if isinstance(folder, Url):
        raise PlanError([Problem(None, "archives can be saved only in a folder, not at a URL")])
    new_context = partial(
        Context,
        dry_run=True,
        strict=True,
        # Old metadata may list a version that no other host can get any more.
        refresh="always" if refresh == "auto" else refresh,
        ignore_repositories=repository_names(ignore_repositories),
        on_event=on_event,
        stop=stop,
        warnings=[],  # The passes share them, so that each is given once.
    )
    if not upgrade:
        return _lock(plan, previous, provider, new_context, folder)
    newest = _lock(plan, None, provider, new_context, folder, upgrade=True)
    # Going to those versions may move other installed packages, which must be locked too.
    return _lock(plan, newest, provider, new_context, folder)


def _lock(
    plan: Plan,
    previous: Lock | None,
    provider: str | None,
    new_context: Callable[[], Context],
    folder: Path | None,
    *,
    upgrade: bool = False,
) -> Lock:
    dropped: set[str] = set()
    while True:
        context = new_context()
        repositories = RepositoryKeeper()
        with closing(Engine(provider, context, sources=repositories)) as engine:
            engine.secrets.runs_scripts = False
            engine.progress.open_ended = True
            engine.expect(plan)
            if previous:
                previous.require_system(engine.host.family)
            earlier = previous or Lock(system="")
            archiver = Archiver(folder, engine.host, engine.surveyor, earlier) if folder else None
            contents = LockContents(engine.host, engine.surveyor, archiver)
            collector = Collector(engine.host, earlier, dropped, contents)
            try:
                _rehearse(plan, engine, repositories, collector, upgrade=upgrade)
                made = contents.lock(upgraded=upgrade) if engine.report().ok else None
                if made and archiver and not upgrade:
                    archiver.save(made, contents.from_repos)
            except ProviderError as error:
                context.errors.append(str(error))
                made = None
            report = engine.report()
        if made and report.ok:
            return made
        # Try again without those of the previous lock's versions that the solver blames.
        in_the_way = collector.in_the_way() - dropped
        if report.errors or not in_the_way:
            raise LockError(report)
        dropped |= in_the_way


def _rehearse(
    plan: Plan, engine: Engine, repositories: RepositoryKeeper, collector: Collector, upgrade: bool
) -> None:
    """Passes over gates, conditions and steps, since another host may well run those states."""
    packages = engine.start(collector)

    def install(states: Sequence[PackageState]) -> None:
        collector.contents.remember()
        given = engine.secrets.resolve(states)
        engine.finish(given, packages.install(given))

    engine.scheduler(plan)  # This refuses a plan whose versions contradict each other.
    collector.begin()
    for stage in preview(plan):
        if isinstance(stage, RepositoryState):
            engine.run_alone(stage, partial(repositories.run, engine))
        elif isinstance(stage, ModuleState):
            collector.contents.expect_module(stage)
            engine.run_alone(stage, partial(run_module_state, engine))
        elif isinstance(stage, ArchitectureState):
            engine.run_alone(stage, partial(add_architectures, engine.host))
        elif isinstance(stage, PlannedBatch):
            install(stage.states)
    if upgrade and engine.report().ok:
        collector.is_planned = False
        install([_UPGRADE])
