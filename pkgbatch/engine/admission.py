"""Finds the states that need no transaction, loading metadata only if the database cannot tell."""

from __future__ import annotations

from collections.abc import Sequence

from pkgbatch.engine.goal import Goal, all_wants, hand_out
from pkgbatch.engine.host import Host


def admit(host: Host, goals: Sequence[Goal]) -> None:
    host.database  # noqa: B018 - `inspect` judges by the database as last read
    hand_out(goals, host.provider.inspect(all_wants(goals)))
    undecided: dict[str | None, list[Goal]] = {}
    for goal in goals:
        goal.failure = "; ".join(standing.reason for standing in goal.having("refused"))
        if goal.having("unsure") and not goal.having("unmet", "refused"):
            undecided.setdefault(goal.state.from_repo, []).append(goal)
    for from_repo, group in undecided.items():
        _survey(host, group, from_repo)
    # Where there is work, its batch will do the refreshing.
    if (
        host.context.refresh == "always"
        and host.freshness.stale
        and not any(g.pending for g in goals)
    ):
        _survey(host, [], None)


def _survey(host: Host, goals: Sequence[Goal], from_repo: str | None) -> None:
    wants = all_wants(goals)
    latest = [goal.state for goal in goals if goal.state.ensure == "latest"]
    loaded = False
    while not loaded and not host.context.stopping:
        # A state that may be merely `installed` already is no reason to touch the network.
        max_age = host.freshness.max_age(latest) if latest or not goals else None
        try:
            if loaded := host.load(wants, None, from_repo, max_age):
                hand_out(goals, host.provider.survey(wants))
        finally:
            host.release()
    for goal in goals:
        if goal.met and goal.state.ensure == "latest" and host.repository_faults:
            goal.notes.append("a repository could not be read, and may have a newer version")
