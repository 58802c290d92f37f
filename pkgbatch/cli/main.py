"""Dispatches a command, and turns errors into exit codes."""

from __future__ import annotations

import gc
import sys
from argparse import Namespace
from importlib import import_module

from pkgbatch import PlanError, StartError
from pkgbatch.cli.arguments import parse
from pkgbatch.cli.streams import expect_open, say, why_output_was_lost
from pkgbatch.text import scrub

FAILED, INVALID, CANNOT_START = 1, 2, 3


def main(argv: list[str] | None = None) -> int:
    try:
        expect_open()
        succeeded = _dispatch(parse(argv))
        if cause := why_output_was_lost():
            say(f"error: cannot write to standard output: {cause}", sys.stderr)
        return 0 if succeeded and not cause else FAILED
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


def _dispatch(arguments: Namespace) -> bool:
    gc.disable()  # imports and plans are many objects and no garbage, scanned again and again
    return bool(import_module(f"pkgbatch.cli.{arguments.command}").run(arguments))
