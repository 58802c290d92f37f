"""This module asks a provider what is installed and on offer. `list` and `Session.query` use it.

It needs neither the engine nor pydantic, whose imports would take longer than the whole answer.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from pkgbatch.errors import PlanError, Problem
from pkgbatch.plan import spellings
from pkgbatch.protocol.records import Database, Entry, Metadata, Offer, Offers, Scope, Want
from pkgbatch.providers.outages import Outages
from pkgbatch.text import listing, quote, scrub

__all__ = ["PackageRow", "PackageTable", "checked_names", "look_up"]


class Queryable(Protocol):
    """A `Provider` with the ability `queries` is one, and so is a dry run's stand-in for it."""

    def installed(self) -> Database: ...

    def automatic(self, packages: Sequence[str]) -> list[str]: ...

    def load(self, wants: Sequence[Want], scope: Scope) -> Metadata: ...

    def offers(self, names: Sequence[str] | None, *, upgradable: bool) -> Offers: ...


class PackageRow(NamedTuple):
    """`PackageInfo` documents the fields."""

    name: str
    installed: str
    candidate: str
    repository: str
    security: bool
    held: bool
    automatic: bool
    upgradable: bool
    providers: Sequence[str]
    remark: str


class PackageTable(NamedTuple):
    rows: list[PackageRow]
    age: float | None
    trouble: str
    """This says what is wrong with the package database."""
    doubt: str
    """This says which repositories could not be read, unless they are ignored."""


def checked_names(names: Sequence[str]) -> Sequence[str]:
    """Raises `PlanError` for a version, a file or a group, which would only be called absent."""
    for name in names:
        is_word = name.isprintable() and name.split() == [name] and "/" not in name
        if not is_word or spellings.read(name) != ("name", name, None):
            cause = f"{quote(name)} is neither a package's name nor a pattern such as 'php*'"
            raise PlanError([Problem(None, cause)])
    return names


def look_up(
    provider: Queryable,
    names: Sequence[str] | None,
    scope: Scope,
    ignored: Collection[str],
    *,
    upgradable: bool,
) -> PackageTable:
    """A refresh goes to a private copy. Raises `ProviderError`. The caller releases."""
    database = provider.installed()
    outages = Outages(ignored)
    outages.note(provider.load([], scope._replace(dry_run=True, for_query=True)), refreshed=True)
    found = provider.offers(names, upgradable=upgradable)
    entries = {o: database.entry(o.key) for o in found.offers if o.is_upgrade or not upgradable}
    present = [offer.key for offer, entry in entries.items() if entry.present]
    automatic = set(provider.automatic(present) if present else ())
    doubt = outages.unread and outages.error("newer versions may be missing", outages.unread)
    return PackageTable(
        [_row(offer, entry, offer.key in automatic) for offer, entry in entries.items()],
        None if found.dated is None else max(time.time() - found.dated, 0),
        database.trouble,
        scrub(str(doubt or "")),
    )


def _row(offer: Offer, entry: Entry, automatic: bool) -> PackageRow:
    remarks = ["not fully installed"] if entry.condition == "broken" else []
    remarks += [f"replaces {listing(offer.replaces)}"] if offer.replaces else []
    if offer.providers:
        remarks.append(f"provided by {listing(offer.providers, 3)}")
    elif not (offer.candidate or entry.present):
        remarks.append("not available")
    return PackageRow(
        name=offer.key,
        installed=",".join(entry.versions) if entry.present else "",
        candidate=offer.candidate,
        repository=offer.repository,
        security=offer.security,
        held=entry.held,
        automatic=automatic,
        upgradable=offer.is_upgrade,
        providers=offer.providers,
        remark=", ".join(remarks),
    )
