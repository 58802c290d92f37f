"""`pkgbatch validate`."""

import sys
from argparse import Namespace

from pkgbatch import Plan, load
from pkgbatch.cli.streams import say
from pkgbatch.text import counted, one_line


def load_plan(arguments: Namespace) -> Plan:
    plan = load(*arguments.plan, tree=arguments.tree, env=arguments.env)
    for warning in plan.warnings:
        say(f"warning: {one_line(warning)}", sys.stderr)
    return plan


def run(arguments: Namespace) -> bool:
    plan = load_plan(arguments)
    plan.expect_steps()
    say(f"The plan is valid: {counted(len(plan.states), 'state')}.")
    return True
