"""`pkgbatch validate`."""

import sys
from argparse import Namespace

from pkgbatch import collector
from pkgbatch.cli.streams import say
from pkgbatch.engine.custom import CustomSteps
from pkgbatch.errors import PlanError
from pkgbatch.loading.loader import load
from pkgbatch.plan.model import Plan
from pkgbatch.text import counted, one_line


def load_plan(arguments: Namespace) -> Plan:
    plan = load(*arguments.plan, tree=arguments.tree, env=arguments.env)
    for warning in plan.warnings:
        say(f"warning: {one_line(warning)}", sys.stderr)
    return plan


@collector.paused()
def run(arguments: Namespace) -> bool:
    plan = load_plan(arguments)
    if problems := list(CustomSteps(plan, {}).missing()):
        raise PlanError(problems)
    say(f"The plan is valid: {counted(len(plan.states), 'state')}.")
    return True
