"""The files that a command is given to read."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import pkgbatch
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


def inputs_of(plan: pkgbatch.Plan) -> Iterator[str]:
    """Every file that a run of the plan may read, whichever kind of host it is on."""
    yield from plan.inputs
    for state in plan.states:
        if isinstance(state, pkgbatch.PackageState):
            yield from _package_files(state)
        elif isinstance(state, pkgbatch.RepositoryState):
            for index, key in enumerate(state.repository.key):
                yield _path(str(key), state.directory("repository", "key", index))
        else:
            yield from state.step_files.values()


def _package_files(state: pkgbatch.PackageState) -> Iterator[str]:
    for index, item in enumerate(state.packages):
        for spelling in filter(None, map(item.spelling_on, ("apt", "rpm"))):
            if spelling.kind in ("file", "url"):
                yield _path(spelling.target, state.directory("packages", index))


def _path(place: str, directory: str) -> str:
    """Any URL but a local one gives a path that does not exist."""
    is_url = place.startswith("file://")
    return unquote(urlsplit(place).path) if is_url else os.path.join(directory, place)
