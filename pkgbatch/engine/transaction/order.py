"""This module holds a joint solution to what a native command for each request would do.

Requests can differ from that only where they meet at a package. There the solver is asked what the
earlier ones would have done by themselves.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from pkgbatch.engine.host.host import OpenTransaction
from pkgbatch.engine.values import Changeset, Request, all_wants
from pkgbatch.protocol.edges import reach
from pkgbatch.providers import Database, Unsolvable, Want


class OutOfOrder(Exception):
    """This request would change what the ones before it do."""

    def __init__(self, request: Request) -> None:
        self.request = request


def as_if_in_order(transaction: OpenTransaction, joint: Changeset) -> Changeset:
    """Returns the same outcome, with the credit and the marks of separate commands."""
    requests = list(joint.targets)
    outcome = joint.solution.outcome
    implied: dict[Want, Request] = {}
    earliest: dict[str, int] = {}
    for place, shared in _meetings(joint, transaction.host.database):
        request = requests[place]
        try:
            earlier = transaction.solve(requests[:place]).solution.outcome
        except Unsolvable:
            raise OutOfOrder(request) from None
        if any(outcome.get(key) != entry for key, entry in earlier.items()):
            raise OutOfOrder(request)
        earliest.update(dict.fromkeys(shared.difference(earlier), place))
        for item, keys in joint.targets[request].items():
            want = item.want
            if keys and earlier.keys() >= set(keys) and want not in all_wants(requests[:place]):
                implied[want] = request
    if not implied:
        return replace(joint, earliest=earliest) if earliest else joint
    # If the solver is not asked for these packages, it marks them as dependencies.
    with suppress(Unsolvable):
        exact = transaction.solve(requests, implied=implied.keys())
        if exact.solution.outcome == outcome:
            return replace(exact, targets=joint.targets, earliest=earliest)
    raise OutOfOrder(next(iter(implied.values())))


def _meetings(joint: Changeset, before: Database) -> Iterator[tuple[int, set[str]]]:
    """Yields each request that names, or needs another version of, what an earlier one moves.

    A request that removes a package counts too, since the earlier ones may have taken a substitute.
    """
    solution = joint.solution
    moved: set[str] = set()
    asked: set[Want] = set()
    for place, (request, targets) in enumerate(joint.targets.items()):
        fresh = (keys for item, keys in targets.items() if item.want not in asked)
        own = [key for keys in fresh for key in keys]
        reached = solution.outcome.keys() & reach(own, (solution.requires, solution.attracts))
        shared = {key for key in moved & reached if key in own or before.entry(key).present}
        if any(not solution.outcome[key].present for key in reached):
            shared |= {key for key in moved if solution.outcome[key].present}
        if shared:
            yield place, shared
        moved |= reached
        asked.update(request.wants)
