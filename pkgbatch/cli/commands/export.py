"""`pkgbatch export`."""

import json
from argparse import Namespace
from typing import Any

from pkgbatch import PackageState, export
from pkgbatch.cli.commands import OK
from pkgbatch.cli.streams import say
from pkgbatch.output import OutputFile


def run(arguments: Namespace) -> int:
    output = OutputFile(arguments.output) if arguments.output else None
    states = export(provider=arguments.provider).graph.packages.values()
    lines = ",\n".join(f"  {json.dumps(_as_typed(state))}" for state in states)
    text = f'{{"states": [\n{lines}\n]}}'
    if output:
        output.write(f"{text}\n")
    else:
        say(text)
    return OK


def _as_typed(state: PackageState) -> dict[str, Any]:
    items = [
        f"{item.name}={item.version}" if item.version else item.name for item in state.packages
    ]
    return {**state.model_dump(exclude_unset=True), "packages": items}
