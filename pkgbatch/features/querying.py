"""This module answers what is installed and what is on offer, and changes nothing."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from pkgbatch.engine.core import Engine
from pkgbatch.engine.host.host import Host
from pkgbatch.errors import PlanError, Problem, QueryError
from pkgbatch.inventory import Inventory, PackageInfo
from pkgbatch.plan import spellings
from pkgbatch.protocol.records import Offer
from pkgbatch.providers import Entry, ProviderError
from pkgbatch.text import listing, quote, scrub


def query(engine: Engine, names: Iterable[str] | None, *, upgradable: bool) -> Inventory:
    """`Session.query` documents this."""
    asked = None if names is None else _checked([names] if isinstance(names, str) else list(names))
    host = engine.host
    host.start_reading()
    try:
        with host.reading():
            provider = host.require("queries")
            outages = engine.surveyor.peek(engine.surveyor.freshness.refresh_for([]))
            found = provider.offers(asked, upgradable=upgradable)
            offers = [offer for offer in found.offers if offer.is_upgrade or not upgradable]
            age = None if found.dated is None else max(time.time() - found.dated, 0)
            inventory = Inventory(_described(offers, host), age)
    except ProviderError as error:
        raise QueryError(scrub(str(error)), Inventory()) from None
    if host.trouble:
        host.context.warn(host.trouble, harmless=True)
    if outages.unread:
        failure = outages.failure("newer versions may be missing", outages.unread)
        raise QueryError(host.context.redact(failure.message), inventory)
    return inventory


def _checked(names: Sequence[str]) -> Sequence[str]:
    """A version, a file or a group would only ever be reported as absent."""
    for name in names:
        is_word = name.isprintable() and name.split() == [name] and "/" not in name
        if not is_word or spellings.read(name) != ("name", name, None):
            cause = f"{quote(name)} is neither a package's name nor a pattern such as 'php*'"
            raise PlanError([Problem(None, cause)])
    return names


def _described(offers: Sequence[Offer], host: Host) -> list[PackageInfo]:
    entries = {offer.key: host.database.entry(offer.key) for offer in offers}
    automatic = host.marked_automatic([key for key, entry in entries.items() if entry.present])
    return [_info(offer, entries[offer.key], offer.key in automatic) for offer in offers]


def _info(offer: Offer, entry: Entry, automatic: bool) -> PackageInfo:
    remarks = ["not fully installed"] if entry.condition == "broken" else []
    remarks += [f"replaces {listing(offer.replaces)}"] if offer.replaces else []
    return PackageInfo(
        name=offer.key,
        installed=",".join(entry.versions) if entry.present else "",
        candidate=offer.candidate,
        repository=offer.repository,
        security=offer.security,
        held=entry.held,
        automatic=automatic,
        upgradable=offer.is_upgrade,
        remark=", ".join(remarks),
    )
