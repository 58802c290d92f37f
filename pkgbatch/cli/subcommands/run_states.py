"""These subcommands run states, show the results and write the report.

The names of `pkgbatch` are looked up late here, so that the worker starts before pydantic loads.
"""

from __future__ import annotations

import gc
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Literal

import pkgbatch
from pkgbatch import PlanError, StartError, providers
from pkgbatch.cli.inputs import files_read_by, load_plan, one_state_plan
from pkgbatch.cli.monitoring import Interruption, display_for
from pkgbatch.cli.streams import say, stdout_reserved
from pkgbatch.cli.subcommands import FAILED, OK, WOULD_CHANGE
from pkgbatch.output import OutputFile

if TYPE_CHECKING:
    from pkgbatch import Plan, Report
    from pkgbatch.cli.display.wording import Detail


def install(arguments: Namespace) -> int:
    return _change(arguments, load_plan)


def remove(arguments: Namespace) -> int:
    ensure = "purged" if arguments.purge else "removed"
    return _change(arguments, partial(one_state_plan, packages=arguments.items, ensure=ensure))


def upgrade(arguments: Namespace) -> int:
    kind = "security" if arguments.security else "all"
    return _change(arguments, partial(one_state_plan, upgrade=kind, exclude=arguments.exclude))


def _change(arguments: Namespace, load: Callable[[Namespace], Plan]) -> int:
    report = _run_plan(
        arguments,
        load,
        "apply",
        dry_run=arguments.dry_run,
        strict=arguments.strict,
        clean=arguments.clean,
        bootstrap=arguments.bootstrap,
        prefetch=not arguments.no_prefetch,
        decompress=not arguments.no_decompress,
        history=not arguments.no_history,
        undoable=arguments.undoable,
    )
    return OK if report.ok else FAILED


def check(arguments: Namespace) -> int:
    report = _run_plan(arguments, load_plan, "check", extras=arguments.extras)
    return FAILED if not report.ok else WOULD_CHANGE if report.changed else OK


def undo(arguments: Namespace) -> int:
    number = None if arguments.run in (None, "last") else int(arguments.run)
    options = {key: getattr(arguments, key) for key in ("provider", "dry_run", "only", "archives")}
    run = partial(pkgbatch.undo, number, **options)
    return OK if _show_run(arguments, run).ok else FAILED


def _run_plan(
    arguments: Namespace,
    load: Callable[[Namespace], Plan],
    function: Literal["apply", "check"],
    **switches: bool,
) -> Report:
    with ExitStack() as stack:
        # The provider comes first, so that its worker's imports overlap with ours.
        provider = arguments.provider
        with suppress(StartError):  # `apply` raises it again, once the plan is known to be valid.
            provider = stack.enter_context(closing(providers.create(provider)))
        plan = load(arguments)
        locked = pkgbatch.Lock.read(arguments.locked) if arguments.locked else None
        options = {
            "provider": provider,
            "locked": locked,
            "archives": arguments.archives,
            "allow_downgrades": arguments.allow_downgrades,
            **switches,
        }
        run = partial(getattr(pkgbatch, function), plan, **options)
        inputs = chain(files_read_by(plan), [arguments.locked] if locked else [])
        has_steps = any(isinstance(state, pkgbatch.Step) for state in plan.states)
        return _show_run(arguments, run, inputs, has_steps)


def _show_run(
    arguments: Namespace,
    run: Callable[..., Report],
    inputs: Iterable[str] = (),
    has_steps: bool = False,
) -> Report:
    """Calls `run` with the keywords that `apply` and `undo` share, and shows its report.

    The report file must not be one of the `inputs`. It is private if it may hold a step's output.
    """
    as_json = arguments.json or arguments.report == "-"
    file = None
    if arguments.report and arguments.report != "-":
        file = OutputFile(arguments.report, inputs, private=has_steps)
    gc.freeze()  # What exists by now lives as long as the process, so it need never be scanned.
    gc.enable()
    detail: Detail = "quiet" if arguments.quiet else "verbose" if arguments.verbose else "usual"
    display = display_for(sys.stderr) if as_json else display_for(sys.stdout, detail)
    if has_steps:
        run = partial(run, on_output=display.show_output)
    interruption = Interruption()
    with closing(display), stdout_reserved() if as_json else nullcontext():
        report = run(
            refresh=arguments.refresh,
            ignore_repositories=arguments.ignore_repository,
            lock_timeout=arguments.lock_timeout,
            on_event=display.handle,
            stop=interruption,
        )
    if file:
        if file.is_stream:
            interruption.restore_signals()
        report = _save(report, file)
    if as_json:
        say(_as_json(report))
    else:
        display.summarise(report)
    return report


def _as_json(report: Report) -> str:
    return json.dumps(report.model_dump(mode="json"), indent=2)


def _save(report: Report, file: OutputFile) -> Report:
    """Writes the report and returns it. If it cannot be written, the returned one says so."""
    try:
        file.write(f"{_as_json(report)}\n")
    except PlanError as error:
        errors = [*report.errors, *map(str, error.problems)]
        return report.model_copy(update={"ok": False, "errors": errors})
    return report
