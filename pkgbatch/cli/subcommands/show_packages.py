"""`list` shows the installed packages, or the named ones, beside what the repositories have."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import pkgbatch
from pkgbatch import QueryError, providers
from pkgbatch.cli.streams import say
from pkgbatch.cli.subcommands import FAILED, OK
from pkgbatch.events import Event, Notice
from pkgbatch.text import counted, one_line

if TYPE_CHECKING:
    from pkgbatch import Inventory, PackageInfo

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))
_MAX_WIDTHS = (28, 24, 24, 28)
"""One long name or version shifts only its own row, and does not widen a whole column."""


def list_packages(arguments: Namespace) -> int:
    provider = providers.create(arguments.provider)  # Its worker starts while pydantic loads.
    session = pkgbatch.Session(
        provider,
        dry_run=True,
        refresh=arguments.refresh,
        ignore_repositories=arguments.ignore_repository,
        on_event=_show_notice,
    )
    failure = None
    with closing(session):
        try:
            inventory = session.query(arguments.items or None, upgradable=arguments.upgradable)
        except QueryError as error:
            inventory, failure = error.inventory, error
    if arguments.json:
        say(json.dumps([package.model_dump() for package in inventory.values()], indent=2))
    elif inventory:
        say("\n".join(_table(inventory)))
    if inventory or not failure:
        say(_summary(inventory, arguments), sys.stderr)
    if failure:
        say(f"error: {failure}", sys.stderr)
    return FAILED if failure else OK


def _show_notice(event: Event) -> None:
    if isinstance(event, Notice):
        say(event.message, sys.stderr)


def _table(inventory: Inventory) -> Iterator[str]:
    rows = [["NAME", "INSTALLED", "CANDIDATE", "REPOSITORY", ""], *map(_row, inventory.values())]
    widths = [min(max(len(row[n]) for row in rows), most) for n, most in enumerate(_MAX_WIDTHS)]
    for *cells, flags in rows:
        yield one_line("  ".join([*map(str.ljust, cells, widths), flags]).rstrip())


def _row(package: PackageInfo) -> list[str]:
    flags = [flag for flag in ("security", "held", "automatic") if getattr(package, flag)]
    versions = (package.installed, package.candidate, package.repository)
    remarks = ", ".join(filter(None, [*flags, package.remark]))
    return [package.name, *(text or "-" for text in versions), remarks]


def _summary(inventory: Inventory, arguments: Namespace) -> str:
    count = counted(len(inventory), "upgrade" if arguments.upgradable else "package")
    if fixes := sum(package.security for package in inventory.values()):
        count += f", {fixes} with a security fix"
    if inventory.age is None:
        return f"{count}. There is no metadata."
    if arguments.refresh == "always":
        return f"{count}. The metadata was refreshed for this list."
    ages = (
        counted(int(inventory.age // size), unit) for unit, size in _UNITS if inventory.age >= size
    )
    return f"{count}. The metadata is {next(ages, 'under a minute')} old."
