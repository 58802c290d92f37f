"""`pkgbatch schema`."""

import json
from argparse import Namespace

from pkgbatch.cli.streams import say
from pkgbatch.loading.schema import plan_schema


def run(_arguments: Namespace) -> bool:
    say(json.dumps(plan_schema(), indent=2))
    return True
