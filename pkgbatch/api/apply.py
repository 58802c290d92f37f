"""`apply` runs a whole plan, as a loop over a `Scheduler` and a `Session`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from pkgbatch.api.session import Session
from pkgbatch.engine.context import Flag, RefreshPolicy
from pkgbatch.engine.core import INTERRUPTED
from pkgbatch.events import Event
from pkgbatch.features.steps.custom import CustomStep
from pkgbatch.loading.loader import PlanSource, as_plan
from pkgbatch.providers import Provider
from pkgbatch.report import Report, StateResult
from pkgbatch.scheduling.scheduler import Batch, Check, RunStep, Scheduler, Work

if TYPE_CHECKING:
    from pkgbatch.features.lockfile.lock_format import Lock


def apply(
    plan: PlanSource,
    *,
    provider: str | Provider | None = None,
    dry_run: bool = False,
    refresh: RefreshPolicy = "auto",
    lock_timeout: float = 300,
    bootstrap: bool = False,
    prefetch: bool = True,
    steps: Mapping[str, CustomStep] | None = None,
    on_event: Callable[[Event], object] | None = None,
    stop: Flag | None = None,
    on_output: Callable[[str, str], object] | None = None,
    decompress: bool = True,
    strict: bool = False,
    locked: Lock | None = None,
    history: bool = True,
    ignore_repositories: Iterable[str] = (),
    allow_downgrades: bool = False,
    clean: bool = False,
    archives: str | os.PathLike[str] | None = None,
    undoable: bool = False,
    extras: bool = False,
) -> Report:
    """Carries out the plan, and reports on every state. The options are those of `Session`.

    The plan may also be the path of a plan file, or a mapping with what such a file holds. With
    `extras`, the report has what the host wanted or held beyond the plan, before the run.
    Raises `PlanError` or `StartError` before any state has run.
    """
    plan = as_plan(plan)
    session = Session(
        provider,
        dry_run,
        refresh,
        lock_timeout,
        bootstrap=bootstrap,
        prefetch=prefetch,
        steps=steps,
        on_event=on_event,
        stop=stop,
        on_output=on_output,
        decompress=decompress,
        strict=strict,
        locked=locked,
        history=history,
        ignore_repositories=ignore_repositories,
        allow_downgrades=allow_downgrades,
        archives=archives,
        undoable=undoable,
    )
    # It is not entered, since a plan of steps alone needs no package manager.
    with closing(session):
        plan.expect_steps(steps or ())
        scheduler = session.schedule(plan)
        found = session.extras(plan) if extras else None
        while not (stop and stop.is_set()) and (work := next(scheduler, None)):
            for result in _do(work, session, scheduler).values():
                scheduler.finish(result.id, ok=result.ok, changed=result.status == "changed")
        for unfinished in scheduler.abandon(INTERRUPTED):
            session.withhold(unfinished)
        if clean and plan.graph.packages:
            session.clean()
    report = session.report()
    return report if found is None else report.model_copy(update={"extras": found})


def check(plan: PlanSource, **options: Any) -> Report:
    """Makes a strict dry run, with `apply`'s options. A converged host is `ok`, not `changed`."""
    report = apply(plan, dry_run=True, strict=True, **options)
    return report.model_copy(update={"changed": True}) if report.extras else report


def _do(work: Work, session: Session, scheduler: Scheduler) -> Mapping[str, StateResult]:
    if isinstance(work, Batch):
        return session.install(work.states)
    if isinstance(work, Check):
        stopped = session.gate(work.states)
        return {**stopped, **session.check(s for s in work.states if s.id not in stopped)}
    if isinstance(work, RunStep):
        step = work.state
        watched = scheduler.watched_changes(step.id)
        return session.gate([step]) or {step.id: session.run(step, watched)}
    session.withhold(work)
    return {}
