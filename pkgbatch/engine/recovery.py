"""Finishes a transaction that an earlier run, or another program, was killed in."""

from __future__ import annotations

from collections.abc import Sequence

from pkgbatch.engine.credit import credit, difference
from pkgbatch.engine.goal import Goal, all_wants, hand_out
from pkgbatch.engine.host import Host
from pkgbatch.providers.interface import ProviderError
from pkgbatch.providers.records import Solution


def inspect_after_repair(host: Host, goals: Sequence[Goal]) -> None:
    """The host is locked. What the repair installs is credited to these goals."""
    before = host.database
    repairing = before.interrupted and not host.context.dry_run
    if repairing:
        host.context.warn("an earlier transaction was interrupted; it was finished first")
        host.provider.repair()
        host.reread()
    hand_out(goals, host.provider.inspect(all_wants(goals)))
    if repairing:
        targets = [standing.packages for goal in goals for standing in goal.standings]
        credit(goals, Solution({}, targets, {}, {}), difference(before, host.database))
        if host.database.interrupted:
            raise ProviderError(host.database.trouble).because("interrupted")
