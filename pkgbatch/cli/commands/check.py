"""`pkgbatch check`."""

from argparse import Namespace

from pkgbatch.cli.commands import FAILED, OK, WOULD_CHANGE
from pkgbatch.cli.commands.install import run_plan


def run(arguments: Namespace) -> int:
    report = run_plan(arguments, dry_run=True, strict=True)
    return FAILED if not report.ok else WOULD_CHANGE if report.changed else OK
