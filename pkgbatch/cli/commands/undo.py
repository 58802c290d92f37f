"""`pkgbatch undo`."""

from argparse import Namespace
from functools import partial

from pkgbatch import undo
from pkgbatch.cli.commands import FAILED, OK
from pkgbatch.cli.running import show_run


def run(arguments: Namespace) -> int:
    number = None if arguments.run in (None, "last") else int(arguments.run)
    undoing = partial(undo, number, provider=arguments.provider, dry_run=arguments.dry_run)
    return OK if show_run(arguments, undoing, (), steps=False).ok else FAILED
