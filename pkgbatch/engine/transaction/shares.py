"""This module divides a transaction among its requests, as if each had its own command."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from pkgbatch.engine.host.host import Host, OpenTransaction
from pkgbatch.engine.transaction.commit import agrees
from pkgbatch.engine.transaction.credit import credit
from pkgbatch.engine.values import Changeset, Request
from pkgbatch.footprints import Share
from pkgbatch.footprints.reading import FootprintReader, MovingPackage
from pkgbatch.protocol.edges import reach
from pkgbatch.providers import Database, Fault
from pkgbatch.report import Change

Shares = Mapping[Request, Share]


def shares_of(
    transaction: OpenTransaction,
    changeset: Changeset,
    reader: FootprintReader,
    unread: Sequence[str],
) -> Shares:
    host = transaction.host
    archives = transaction.archives(changeset)
    moves = {
        key: MovingPackage(
            key,
            host.database.entry(key).versions,
            entry.versions if entry.present else (),
            archives.get(key, ()),
        )
        for key, entry in sorted(changeset.solution.outcome.items())
    }
    planned = {key: Change(old=",".join(m.old), new=",".join(m.new)) for key, m in moves.items()}
    shares = {}
    for request, credited in credit(changeset, planned).items():
        keys = [*credited.changes, *credited.dependencies]
        read = partial(reader.footprint, [moves[key] for key in keys], transaction.decompressed)
        shares[request] = Share(request.state.id, keys, read, unread)
    return shares


def at_fault(
    shares: Shares, changeset: Changeset, faults: Sequence[Fault], host: Host
) -> dict[Request, list[Fault]]:
    """Gives each fault of a commit to the first request whose own command would have failed."""
    outcome = changeset.solution.outcome
    found: dict[Request, list[Fault]] = {}
    for fault in faults:
        keys = outcome.keys() & set(fault.packages)
        in_place = all(agrees(host.database.entry(key), outcome[key]) for key in keys)
        if fault.kind == "script" and in_place:  # dnf 4 only warns of a failed %post.
            continue
        owners = (request for request, share in shares.items() if keys & set(share.packages))
        found.setdefault(next(owners, next(iter(shares))), []).append(fault)
    return found


def salvage_in_order(
    shares: Shares,
    transaction: OpenTransaction,
    changeset: Changeset,
    faults: Sequence[Fault],
    before: Database,
) -> Collection[str]:
    """Leaves a failed request's packages as its own command would, and finishes the others'.

    Another request's new package is taken back if what it needs never came. The manager would
    otherwise refuse to go on, or take that request for finished.
    """
    host = transaction.host
    solution = changeset.solution
    failed = at_fault(shares, changeset, faults, host)
    spared = [key for request in failed for key in shares[request].packages]
    absent = {
        k for k in spared if solution.outcome[k].present and not host.database.entry(k).present
    }
    stranded = [
        key
        for key in solution.outcome
        if key not in spared and not before.entry(key).present
        if absent and absent.intersection(reach([key], [solution.requires]))
    ]
    return transaction.salvage(stranded, stranded, untouched=spared)
