"""`apply`: everything that must be true before a plan may touch the host, and then the run."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import get_args

from pkgbatch.engine.context import Context, Flag, RefreshPolicy
from pkgbatch.engine.custom import CustomStep, CustomSteps
from pkgbatch.engine.host import Host
from pkgbatch.engine.packages import Packages
from pkgbatch.engine.run import Run
from pkgbatch.engine.steps import Steps
from pkgbatch.errors import PlanError, StartError
from pkgbatch.events import Event
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import PackageState
from pkgbatch.providers import registry
from pkgbatch.providers.bootstrap import install_bindings
from pkgbatch.providers.interface import Provider, ProviderError
from pkgbatch.providers.native import NativeProvider, NoBindings
from pkgbatch.report import Change, Report


def apply(
    plan: Plan,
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
) -> Report:
    """Carry out the plan, and report on every state.

    `provider` is a name, or an instance that this call then closes; by default the host's own.
    `steps` serves `use:` by name, ahead of the plan's own step files. Once `stop` (such as a
    `threading.Event`) is set, a running transaction finishes and nothing new starts.

    Raises `PlanError` or `StartError`, and then nothing was touched, unless by `bootstrap`.
    """
    if refresh not in get_args(RefreshPolicy):
        raise ValueError(f"refresh must be auto, always or never, not {refresh!r}")
    context = Context(dry_run, refresh, lock_timeout, prefetch, on_event, stop)
    custom = CustomSteps(plan, steps or {})
    try:
        if problems := list(custom.missing()):
            raise PlanError(problems)
        packages = None
        if any(isinstance(state, PackageState) for state in plan.states):
            provider = provider if isinstance(provider, Provider) else registry.create(provider)
            packages = _prepare(plan, provider, context, bootstrap=bootstrap)
        for warning in plan.warnings:
            context.warn(warning)
        name = provider.name if isinstance(provider, Provider) else provider or "none"
        return Run(plan, Steps(plan, custom, context), packages, context).report(name)
    except ProviderError as error:  # once states run, such an error is a state's result
        raise StartError(str(error)) from None
    finally:
        if isinstance(provider, Provider):
            provider.close()


def _prepare(plan: Plan, provider: Provider, context: Context, *, bootstrap: bool) -> Packages:
    if context.dry_run:
        from pkgbatch.engine.rehearsal import Rehearsal

        host = Host(Rehearsal(provider), context)
    else:
        host = Host(provider, context)
    if isinstance(provider, NativeProvider):
        bootstrapped = _start_native(provider, host, bootstrap=bootstrap)
    else:
        provider.start(context)
        bootstrapped = {}
    # Only the manager can say whether two ranges exclude each other.
    overlap = provider.overlap
    if problems := list(plan._contradictions(provider.family, lambda a, b: not overlap(a, b))):
        raise PlanError(problems)
    return Packages(plan, host, bootstrapped)


def _start_native(provider: NativeProvider, host: Host, *, bootstrap: bool) -> dict[str, Change]:
    """Returns what installing the bindings changed."""
    context, changes = host.context, {}
    if not context.dry_run and os.geteuid() != 0:
        raise StartError("changing packages needs root; a dry run does not")
    try:
        provider.start(context)
    except NoBindings as missing:
        if not bootstrap:
            raise
        if context.dry_run:
            raise StartError(f"{missing} without --dry-run, which installs nothing") from None
        context.notify(f"installing {provider.manager.bindings}")
        changes = host.patiently(lambda: install_bindings(provider.manager))
        provider.start(context)
    if not context.dry_run:
        provider.expect_writable()
    return {key: Change(old=old, new=new) for key, (old, new) in changes.items()}
