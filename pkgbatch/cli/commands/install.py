"""`pkgbatch install`."""

from __future__ import annotations

from argparse import Namespace
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain

import pkgbatch
from pkgbatch import StartError, providers
from pkgbatch.cli.commands import FAILED, OK
from pkgbatch.cli.files import inputs_of, load_plan
from pkgbatch.cli.running import show_run


def run(arguments: Namespace) -> int:
    report = run_plan(
        arguments,
        dry_run=arguments.dry_run,
        strict=arguments.strict,
        clean=arguments.clean,
        bootstrap=arguments.bootstrap,
        prefetch=not arguments.no_prefetch,
        decompress=not arguments.no_decompress,
        history=not arguments.no_history,
    )
    return OK if report.ok else FAILED


def run_plan(arguments: Namespace, **switches: bool) -> pkgbatch.Report:
    with ExitStack() as stack:
        # First of all, so that the worker's imports overlap with ours.
        provider = arguments.provider
        with suppress(StartError):  # `apply` raises it again, once the plan is known to be valid
            provider = stack.enter_context(closing(providers.create(provider)))
        plan = load_plan(arguments, warn=False)
        locked = pkgbatch.Lock.read(arguments.locked) if arguments.locked else None
        options = {"provider": provider, "locked": locked, **switches}
        options["allow_downgrades"] = arguments.allow_downgrades
        inputs = chain(inputs_of(plan), [arguments.locked] if locked else [])
        steps = any(isinstance(state, pkgbatch.Step) for state in plan.states)
        return show_run(arguments, partial(pkgbatch.apply, plan, **options), inputs, steps=steps)
