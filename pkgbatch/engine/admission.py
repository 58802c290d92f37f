"""Finds the states that need no transaction, loading metadata only if the database cannot tell."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from pkgbatch.engine.freshness import ONLY_IF_MISSING
from pkgbatch.engine.goal import Goal, all_wants, hand_out
from pkgbatch.engine.host import Host
from pkgbatch.engine.recovery import inspect_after_repair
from pkgbatch.providers.interface import ProviderError


def admit(host: Host, goals: Sequence[Goal]) -> None:
    host.database  # noqa: B018 - `inspect` judges by the database as last read
    hand_out(goals, host.provider.inspect(all_wants(goals)))
    # Where there is work, its batch will do the repairing.
    if host.database.interrupted and not any(goal.having("unmet") for goal in goals):
        with suppress(ProviderError):  # the report warns of what stays wrong
            host.lock()
            inspect_after_repair(host, goals)
        host.release()
    undecided: dict[str | None, list[Goal]] = {}
    of_unknown_origin: dict[str, list[Goal]] = {}
    for goal in goals:
        goal.fail_if("refused")
        if goal.having("unsure") and not goal.having("unmet", "refused"):
            undecided.setdefault(goal.state.from_repo, []).append(goal)
        elif goal.met and goal.state.from_repo and not goal.state.removes:
            of_unknown_origin.setdefault(goal.state.from_repo, []).append(goal)
    for from_repo, group in undecided.items():
        _decide(host, group, from_repo)
    for from_repo, group in of_unknown_origin.items():
        with suppress(ProviderError):  # only a note depends on it
            _survey(host, group, from_repo, None)
    # Where there is work, its batch will do the refreshing.
    if (
        host.context.refresh == "always"
        and host.freshness.stale
        and not any(g.pending for g in goals)
    ):
        _decide(host, [], None)


def _decide(host: Host, goals: Sequence[Goal], from_repo: str | None) -> None:
    latest = [goal.state for goal in goals if goal.state.ensure == "latest"]
    if latest or not goals:
        while not host.context.stopping:
            if _survey(host, goals, from_repo, host.freshness.max_age(latest)):
                break
    else:
        # A state that may be merely `installed` already is no reason to touch the network, unless
        # a repository is unknown that might have a real package of its name.
        _survey(host, goals, from_repo, None)
        if host.metadata.missing and host.context.refresh != "never":
            while not host.context.stopping:
                if _survey(host, goals, from_repo, ONLY_IF_MISSING):
                    break
    for goal in goals:
        if goal.met and host.metadata.faults and goal.state.ensure == "latest":
            goal.notes.append("a repository could not be read, and may have a newer version")
        elif goal.met and host.metadata.missing:
            goal.notes.append("a repository could not be read, and may have a better match")


def _survey(host: Host, goals: Sequence[Goal], from_repo: str | None, max_age: int | None) -> bool:
    """False means that a repository was busy."""
    wants = all_wants(goals)
    try:
        if loaded := host.load(wants, None, from_repo, max_age):
            hand_out(goals, host.provider.survey(wants))
    finally:
        host.release()
    return loaded
