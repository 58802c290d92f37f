"""`pkgbatch validate`."""

from argparse import Namespace

from pkgbatch.cli.commands import OK
from pkgbatch.cli.files import load_plan
from pkgbatch.cli.streams import say
from pkgbatch.text import counted


def run(arguments: Namespace) -> int:
    plan = load_plan(arguments)
    plan.expect_steps()
    say(f"The plan is valid: {counted(len(plan.states), 'state')}.")
    return OK
