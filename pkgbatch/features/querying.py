"""This module answers a session's query, as its own transactions have left the host."""

from __future__ import annotations

from collections.abc import Iterable

from pkgbatch.engine.core import Engine
from pkgbatch.errors import QueryError
from pkgbatch.inventory import Inventory, PackageInfo
from pkgbatch.providers import ProviderError
from pkgbatch.providers.lookup import checked_names


def query(engine: Engine, names: Iterable[str] | None, *, upgradable: bool) -> Inventory:
    """`Session.query` documents this."""
    if names is not None:
        names = checked_names([names] if isinstance(names, str) else list(names))
    host = engine.host
    host.start_reading()
    try:
        table = host.look_up(names, engine.surveyor.scope_of_a_query(), upgradable=upgradable)
    except ProviderError as error:
        raise QueryError(host.context.redact(str(error)), Inventory()) from None
    inventory = Inventory((PackageInfo(**row._asdict()) for row in table.rows), table.age)
    if table.trouble:
        host.context.warn(table.trouble, harmless=True)
    if table.doubt:
        raise QueryError(host.context.redact(table.doubt), inventory)
    return inventory
