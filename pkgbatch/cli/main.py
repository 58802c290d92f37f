"""Dispatches a command, and turns errors into exit codes."""

from __future__ import annotations

import gc
import sys
from argparse import Namespace
from importlib import import_module

from pkgbatch import PlanError, StartError
from pkgbatch.cli.arguments import parse
from pkgbatch.cli.commands import CANNOT_START, FAILED, INVALID
from pkgbatch.cli.streams import expect_open, say, why_output_was_lost
from pkgbatch.text import scrub


def main(argv: list[str] | None = None) -> int:
    try:
        expect_open()
        code = _dispatch(parse(argv))
        if cause := why_output_was_lost():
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
    gc.disable()  # imports and plans are many objects and no garbage, scanned again and again
    return int(import_module(f"pkgbatch.cli.commands.{arguments.command}").run(arguments))
