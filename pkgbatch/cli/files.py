"""The files that a command is given to read and to write."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import pkgbatch
from pkgbatch import Origin, PlanError, Problem
from pkgbatch.cli.streams import say
from pkgbatch.text import one_line


def load_plan(arguments: Namespace, *, warn: bool = True) -> pkgbatch.Plan:
    plan = pkgbatch.load(
        *arguments.plan,
        tree=arguments.tree,
        env=arguments.env,
        packages_from=arguments.packages_from,
        packages=arguments.items,
    )
    for warning in plan.warnings if warn else ():
        say(f"warning: {one_line(warning)}", sys.stderr)
    return plan


@contextmanager
def writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PlanError([Problem(Origin(path), f"cannot write it: {error.strerror}")]) from None


def expect_writable(path: str) -> None:
    """Before the work begins, and without changing the file."""
    existed = os.path.lexists(path)
    with writing(path):
        if not existed or os.path.isfile(path) or os.path.isdir(path):  # a pipe would see its end
            open(path, "a").close()
        if not existed:
            os.unlink(path)
