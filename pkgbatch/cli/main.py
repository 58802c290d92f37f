"""Runs the subcommand that the arguments name, and turns its errors into exit codes."""

from __future__ import annotations

import gc
import sys
from argparse import Namespace
from contextlib import nullcontext
from importlib import import_module
from types import ModuleType

from pkgbatch import PlanError, StartError
from pkgbatch.cli import streams
from pkgbatch.cli.arguments import SUBCOMMANDS
from pkgbatch.cli.monitoring import debug_log
from pkgbatch.cli.streams import say
from pkgbatch.cli.subcommands import CANNOT_START, FAILED, INVALID
from pkgbatch.cli.usage import parse
from pkgbatch.text import scrub


def main(argv: list[str] | None = None) -> int:
    try:
        streams.prepare()
        code = _dispatch(parse(sys.argv[1:] if argv is None else argv))
        if cause := streams.why_output_was_lost():
            say(f"error: cannot write to standard output: {cause}", sys.stderr)
        return FAILED if cause else code
    except PlanError as error:
        for problem in error.problems:
            say(f"error: {problem}", sys.stderr)
        return INVALID
    except StartError as error:
        say(f"error: {scrub(str(error))}", sys.stderr)
        return CANNOT_START
    except KeyboardInterrupt:
        say("error: interrupted", sys.stderr)
        return FAILED


def _dispatch(arguments: Namespace) -> int:
    gc.disable()  # Imports and plans make many objects and no garbage, so scanning is wasted.
    _go_without_pydantic_plugins()
    command = SUBCOMMANDS[arguments.command]
    module = import_module(f"pkgbatch.cli.subcommands.{command.module}")
    with debug_log() if arguments.debug else nullcontext():
        return int(getattr(module, command.function or arguments.command)(arguments))


def _go_without_pydantic_plugins() -> None:
    """Looking for them takes a twentieth of a converged run, and they would see a plan's secrets.

    pydantic's own switch would leak into steps, and imports `importlib.metadata` all the same.
    """
    loader = ModuleType("pydantic.plugin._loader")
    vars(loader).update(get_plugins=tuple)
    sys.modules.setdefault(loader.__name__, loader)
