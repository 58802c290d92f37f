"""This module finishes a transaction that an earlier run, or another program, was killed in."""

from __future__ import annotations

from collections.abc import Sequence

from pkgbatch.engine.host.host import OpenTransaction
from pkgbatch.engine.transaction.credit import credit, difference
from pkgbatch.engine.values import Changeset, Outcomes, Request
from pkgbatch.protocol.records import Scripts
from pkgbatch.providers import Solution
from pkgbatch.text import listing


def inspect_after_repair(transaction: OpenTransaction, requests: Sequence[Request]) -> Outcomes:
    """What the repair installs is credited to these requests, unless they were met before it."""
    host = transaction.host
    context = host.context
    before = host.database
    if not host.needs_repair:
        return host.inspect(requests)
    context.warn("an earlier transaction was interrupted; it was finished first")
    # The scripts must not see the variables that this run withholds.
    host.prepare_scripts(Scripts())
    for fault in transaction.repair() or ():
        tell = context.fail if fault.kind == "script" else context.warn
        tell(context.redact(fault.message))
    changes = difference(before, host.reread())
    found = host.inspect(requests)
    targets = {
        request: {item: standing.packages for item, standing in outcome.judged.items()}
        for request, outcome in found.items()
        if not outcome.met or not changes.keys().isdisjoint(outcome.packages)
    }
    if not targets:
        if changes:
            context.warn(f"the interrupted transaction moved {listing(changes)}")
        return found
    credited = credit(Changeset(Solution({}, [], {}, {}), targets), changes)
    return {**found, **{request: found[request].then(credited[request]) for request in targets}}
