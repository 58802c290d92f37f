"""What a state's items ask of the provider."""

from __future__ import annotations

import os

from pkgbatch.plan import constraints, spellings
from pkgbatch.plan.model import Plan
from pkgbatch.plan.spellings import PACKAGE_FILES, Spelling
from pkgbatch.plan.states import Package, PackageState
from pkgbatch.providers.records import Want


def wants_of(plan: Plan, state: PackageState, family: str) -> list[Want]:
    """Raises `ValueError`, with the form to write, for an item that has no one meaning."""
    wants = []
    for index, item in enumerate(state.packages):
        if spelling := _spelling(item, family):
            kind, target, version = spelling
            if kind == "file" or target.endswith(PACKAGE_FILES):
                path = os.path.join(plan._directory(state.id, ("packages", index)), target)
                if state.removes and (kind == "file" or os.path.isfile(path)):
                    raise ValueError(f"{target} is a file; to remove its package, write the name")
                target = path if kind == "file" else target
            if "://" in target:
                raise ValueError(f"{target} is a URL; download it in a step, and write its path")
            if kind != "name" and (item.version or item.arch):
                raise ValueError(f"version and arch go with a name, and {item.name} is a {kind}")
            constraint = constraints.parse(version) + constraints.parse(item.version)
            options = (item.arch, state.from_repo, state.hold)
            wants.append(Want(kind, target, state.ensure, constraint, *options))
    return wants


def _spelling(item: Package, family: str) -> Spelling | None:
    if item.file:
        return Spelling("file", item.file)
    if item.group:
        return Spelling("group", item.group)
    name = item.name_on(family)
    return spellings.read(name) if name else None
