"""This module turns a package state into a request, which is in a provider's terms."""

from __future__ import annotations

import os
from collections.abc import Iterator

from pkgbatch.engine.values import (
    AutoremoveRequest,
    Failure,
    InstallRequest,
    Item,
    Request,
    UpgradeRequest,
)
from pkgbatch.plan import constraints, spellings
from pkgbatch.plan.states import PackageState
from pkgbatch.providers import Want


def request_for(state: PackageState, family: str, call: int = 0) -> Request:
    """Decides, for the whole engine, which kind of request a state is."""
    left_alone = tuple((pattern, "excluded") for pattern in state.exclude)
    if state.upgrade:
        want = Want("upgrade", state.upgrade, "latest", keeps_mark=True, left_alone=left_alone)
        want = want._replace(may_remove=state.allow_remove, excluded=state.exclude)
        return UpgradeRequest(state, (Item(want),), call)
    if state.autoremove:
        want = Want("autoremove", "", "purged" if state.ensure == "purged" else "removed")
        want = want._replace(left_alone=left_alone, keeps_recommended=state.keep_recommended)
        return AutoremoveRequest(state, (Item(want),), call)
    try:
        return InstallRequest(state, tuple(_items(state, family)), call)
    except ValueError as error:
        return InstallRequest(state, (), call, Failure("unsupported", str(error)))


def _items(state: PackageState, family: str) -> Iterator[Item]:
    """Raises `ValueError`, with the form to write, for an entry that has no single meaning."""
    for index, entry in enumerate(state.packages):
        if not (spelling := entry.spelling_on(family)):
            continue
        kind, target, version = spelling
        if kind == "file" or (kind != "url" and target.endswith(spellings.PACKAGE_FILES)):
            path = os.path.join(state.directory("packages", index), target)
            if state.removes and (kind == "file" or os.path.isfile(path)):
                raise ValueError(f"{target} is a file; to remove its package, write the name")
            target = path if kind == "file" else target
        if "://" in target and kind != "url":
            raise ValueError(f"{target} is a URL; write it as {{url: URL, sha256: CHECKSUM}}")
        if kind == "name" and "," in target and "(" not in target:
            raise ValueError(f"{target} has a comma; write each package as an item of its own")
        if kind != "name" and (entry.version or entry.arch):
            raise ValueError(f"version and arch go with a name, and {entry.name} is a {kind}")
        constraint = constraints.parse(version) + constraints.parse(entry.version)
        want = Want(kind, target, state.ensure, constraint, entry.arch, state.from_repo, state.hold)
        may_be_module = kind == "group" and not entry.group
        want = want._replace(keeps_mark=state.mark != "manual", may_be_module=may_be_module)
        yield Item(want, entry)
