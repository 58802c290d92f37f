"""Finishes a transaction that an earlier run, or another program, was killed in."""

from __future__ import annotations

from collections.abc import Sequence

from pkgbatch.engine.host.host import Transaction
from pkgbatch.engine.transaction.credit import credit, difference
from pkgbatch.engine.values.changeset import Changeset
from pkgbatch.engine.values.outcome import Outcomes
from pkgbatch.engine.values.request import Request
from pkgbatch.protocol.records import Scripts
from pkgbatch.providers import Solution
from pkgbatch.text import listing


def inspect_after_repair(transaction: Transaction, requests: Sequence[Request]) -> Outcomes:
    """What the repair installs is credited to these requests, unless they were met before it."""
    host = transaction.host
    before = host.database
    if not before.interrupted or host.context.dry_run:
        return host.inspect(requests)
    host.context.warn("an earlier transaction was interrupted; it was finished first")
    host.prepare_scripts(Scripts())  # what this run withholds
    for fault in transaction.repair() or ():
        tell = host.context.fail if fault.kind == "script" else host.context.warn
        tell(host.context.redact(fault.message))
    changes = difference(before, host.reread())
    found = host.inspect(requests)
    targets = {
        request: [standing.packages for standing in outcome.standings or ()]
        for request, outcome in found.items()
        if not outcome.met or not changes.keys().isdisjoint(outcome.packages)
    }
    if not targets:
        if changes:
            host.context.warn(f"the interrupted transaction moved {listing(changes)}")
        return found
    credited = credit(Changeset(Solution({}, [], {}, {}), targets), changes)
    return {**found, **{request: found[request].then(credited[request]) for request in targets}}
