"""Loads the plan that the arguments describe, and lists the files that it reads."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import pkgbatch
from pkgbatch import providers


def load_plan(arguments: Namespace) -> pkgbatch.Plan:
    return pkgbatch.load(
        *arguments.plan,
        *_defaults(arguments),
        tree=arguments.tree,
        env=arguments.env,
        packages_from=arguments.packages_from,
        packages=arguments.items,
        variables=_variables(arguments),
    )


def one_state_plan(arguments: Namespace, **fields: object) -> pkgbatch.Plan:
    """Returns the plan of `remove` or `upgrade`. Its state has the subcommand's name."""
    layer = {"states": [{"id": arguments.command, **fields}]}
    return pkgbatch.load(layer, *_defaults(arguments), variables=_variables(arguments))


def _defaults(arguments: Namespace) -> Iterator[dict[str, object]]:
    """Yields a last layer for each option that sets a default."""
    if arguments.no_recommends:
        yield {"defaults": {"recommends": False}}
    if arguments.allow_remove:
        yield {"defaults": {"allow_remove": True}}


def _variables(arguments: Namespace) -> dict[str, str]:
    family = providers.family_of(arguments.provider) if "provider" in arguments else None
    return {**({"family": family} if family else {}), **dict(arguments.set)}


def files_read_by(plan: pkgbatch.Plan) -> Iterator[str]:
    """Yields every file that a run of the plan may read, so that no output overwrites one."""
    yield from plan.inputs
    for state in plan.graph.applicable:
        if isinstance(state, pkgbatch.PackageState):
            yield from _package_files(state)
        elif isinstance(state, pkgbatch.RepositoryState):
            for index, key in enumerate(state.repository.key):
                yield _local_path(str(key), state.directory("repository", "key", index))
        elif isinstance(state, pkgbatch.Step):
            yield from state.step_files.values()


def _package_files(state: pkgbatch.PackageState) -> Iterator[str]:
    for index, item in enumerate(state.packages):
        for spelling in filter(None, map(item.spelling_on, ("apt", "rpm"))):
            if spelling.kind in ("file", "url"):
                yield _local_path(spelling.target, state.directory("packages", index))


def _local_path(location: str, directory: str) -> str:
    """Returns the path of a file or a file URL. Any other URL gives a path that does not exist."""
    is_url = location.startswith("file://")
    return unquote(urlsplit(location).path) if is_url else os.path.join(directory, location)
