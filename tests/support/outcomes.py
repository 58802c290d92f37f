"""Applies a tree on a new minion, and keeps all that the run leaves behind."""

import json
import re
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from containers.images import CACHE, ROOT, digest
from containers.podman import PODMAN, call
from containers.repositories import publish
from tests.support.cast import CAST
from tests.support.host import mounts
from tests.support.minion import Minion, engines_for

# Logs, caches, and the records that the managers are asked about instead.
_BOOKKEEPING = re.compile(
    r"/(etc/salt|var/cache|run/salt-call.pid|usr/lib/sysimage)\b|.*/__pycache__"
    r"|/var/lib/(apt|dpkg|dnf|rpm|pkgbatch)\b|/var/log/(apt|dpkg|dnf|hawkey|salt)"
)
_DESCRIBE = """
import os, stat

def describe(path):
    if not os.path.lexists(path):
        return "deleted"
    found = os.lstat(path)
    text = os.readlink(path) if os.path.islink(path) else ""
    if stat.S_ISREG(found.st_mode):
        with open(path, errors="backslashreplace") as file:
            text = file.read()
    return f"{stat.filemode(found.st_mode)} {found.st_uid}:{found.st_gid} {text}"

result = {path: describe(path) for kind, path in changes if kind != "C" or not os.path.isdir(path)}
"""
_HARNESS = (
    *("tests/support/outcomes.py", "tests/support/minion.py"),
    *("tests/support/host.py", "containers/managers.py"),
)


class Tree(NamedTuple):
    files: dict
    setup: str = ""
    """A script that prepares the host."""
    installed: tuple = ()
    """Each by a command of its own, which may fail."""
    held: tuple = ()
    settings: tuple = ()
    """Pairs, for the minion with and without the extension."""
    killed: bool = False
    """One of its states kills the first run, so the results are those of a second."""


class Outcome(NamedTuple):
    results: dict
    """By id, and for the states of `names` by id and name, in the order of the run."""
    transactions: int
    installed: dict
    automatic: list
    held: list
    files: dict
    """The mode, owner and contents of each path that is not as in the image."""


def outcome_of(tree, series, provider, **settings):
    """Without a `pkgbatch` setting, pkgbatch is not even installed."""
    minion = Minion(series, provider, fixtures=CAST, extension="pkgbatch" in settings)
    with closing(minion):
        _prepare(minion, tree, settings)
        before = minion.history()
        if tree.killed:
            first = minion.salt_call("state.apply")
            assert (first.code, first.out) == (-9, ""), first
        returned = minion.call("state.apply")
        assert isinstance(returned, dict), returned
        ordered = sorted(returned.values(), key=lambda result: result["__run_num__"])
        results = {_key(result): result for result in ordered}
        assert len(results) == len(returned), returned
        files, state = _changed_files(minion), minion.final_state()
        marks = sorted(state["automatic"]), sorted(state["held"])
        return Outcome(results, minion.history() - before, state["installed"], *marks, files)


def stock_outcome_of(tree, series, provider):
    """It does not depend on pkgbatch, so it is worked out once."""
    path = Path(CACHE, "stock-salt", f"{digest(tree, series, _surroundings(provider))}.json")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(outcome_of(tree, series, provider)))
        draft.rename(path)
    return Outcome(*json.loads(path.read_text()))


@cache
def _surroundings(provider):
    harness = [(ROOT / name).read_text() for name in _HARNESS]
    return digest(provider, engines_for(provider), mounts(), publish(CAST), harness)


def _prepare(minion, tree, settings):
    # Without a master there is nothing to load, and looking takes a third of an idle run.
    usual = {"autoload_dynamic_modules": False, "providers": {"service": "debian_service"}}
    minion.configure(**{**usual, **dict(tree.settings), "pkgbatch": False, **settings})
    minion.sh(minion.manager.add_repository("own", "file:///own"))
    if tree.installed:
        if minion.apt:
            minion.native("refresh")
        minion.try_to_have(tree.installed, tree.held)
    minion.sh(tree.setup)
    minion.tree(tree.files)


def _key(result):
    name = result["__id__"]
    return f"{name} {result['name']}" if name.startswith("names") else name


def _changed_files(minion):
    listed = (line.split(" ", 1) for line in call(*PODMAN, "diff", minion.name).splitlines())
    changes = [(kind, path) for kind, path in listed if not _BOOKKEEPING.match(path)]
    return minion.evaluate(f"changes = {changes!r}\n{_DESCRIBE}")
