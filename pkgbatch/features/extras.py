"""This module finds the wanted packages and the holds that a host has beyond its plan."""

from __future__ import annotations

from pkgbatch.engine.batches.runner import PackageRunner
from pkgbatch.engine.host.host import Host
from pkgbatch.plan.model import Plan
from pkgbatch.report import Extra


def extras_of(plan: Plan, host: Host, runner: PackageRunner) -> dict[str, list[Extra]]:
    """A state that a gate or a requisite may stop still names its packages."""
    states = [state for state in plan.graph.packages.values() if state.packages]
    packages = runner.packages_of(states)
    named = {key for keys in packages.values() for key in keys}
    with_hold = {key for state in states if state.hold is not None for key in packages[state.id]}
    entries = host.database.packages
    others = [key for key, entry in entries.items() if entry.present and key not in named]
    found: dict[Extra, set[str]] = {
        "wanted": set(others).difference(host.automatic(others)),
        "held": {key for key, entry in entries.items() if entry.held} - with_hold,
    }
    keys = sorted(found["wanted"] | found["held"])
    return {key: [kind for kind in found if key in found[kind]] for key in keys}
