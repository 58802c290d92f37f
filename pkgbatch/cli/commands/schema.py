"""`pkgbatch schema`."""

import json
from argparse import Namespace

from pkgbatch import plan_schema
from pkgbatch.cli.commands import OK
from pkgbatch.cli.streams import say


def run(_arguments: Namespace) -> int:
    say(json.dumps(plan_schema(), indent=2))
    return OK
