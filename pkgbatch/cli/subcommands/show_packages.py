"""`list` shows the installed packages, or the named ones, beside what the repositories have."""

from __future__ import annotations

import json
import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing

from pkgbatch import StartError
from pkgbatch.cli.monitoring import SilentObserver
from pkgbatch.cli.streams import say
from pkgbatch.cli.subcommands import FAILED, OK
from pkgbatch.providers import MAX_AGES, ProviderError, Scope, create
from pkgbatch.providers.lookup import PackageRow, PackageTable, checked_names, look_up
from pkgbatch.text import counted, one_line, scrub

_JSON_KEYS = ("name", "installed", "candidate", "repository", "security", "held", "automatic")
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))
_WIDE, _NARROW = (28, 24, 24, 28), (20, 18, 18)
"""These limit the columns, so that a long name or version shifts only its own row."""


def list_packages(arguments: Namespace) -> int:
    try:
        table = _look_up(arguments)
    except ProviderError as error:
        say(f"error: {scrub(str(error))}", sys.stderr)
        return FAILED
    if arguments.json:
        say(json.dumps([{k: getattr(row, k) for k in _JSON_KEYS} for row in table.rows], indent=2))
    elif table.rows:
        say("\n".join(_fitted(table.rows)))
    say(_summary(table, arguments), sys.stderr)
    for kind, message in (("warning", table.trouble), ("error", table.doubt)):
        if message:
            say(f"{kind}: {message}", sys.stderr)
    return FAILED if table.doubt else OK


def _look_up(arguments: Namespace) -> PackageTable:
    names = checked_names(arguments.items) or None
    scope = Scope(max_age=MAX_AGES.get(arguments.refresh, MAX_AGES["if missing"]))
    with closing(create(arguments.provider)) as provider:
        if "queries" not in provider.abilities:
            raise StartError(f"the provider {provider.name} does not support queries")
        provider.start(SilentObserver())
        ignored = arguments.ignore_repository
        return look_up(provider, names, scope, ignored, upgradable=arguments.upgradable)


def _fitted(rows: Sequence[PackageRow]) -> list[str]:
    """A terminal that is too narrow for the whole table goes without the repositories."""
    lines = _columns(rows, _WIDE)
    is_cramped = sys.stdout.isatty() and max(map(len, lines)) > shutil.get_terminal_size().columns
    return _columns(rows, _NARROW) if is_cramped else lines


def _columns(rows: Sequence[PackageRow], limits: Sequence[int]) -> list[str]:
    lines = [["NAME", "INSTALLED", "CANDIDATE", "REPOSITORY", ""], *map(_cells, rows)]
    widths = [min(max(len(line[n]) for line in lines), most) for n, most in enumerate(limits)]
    padded = ([*map(str.ljust, cells, widths), remarks] for *cells, remarks in lines)
    return [one_line("  ".join(cells).rstrip()) for cells in padded]


def _cells(row: PackageRow) -> list[str]:
    flags = {"security": row.security, "held": row.held, "auto": row.automatic, row.remark: True}
    remarks = ", ".join(word for word, applies in flags.items() if word and applies)
    texts = (row.installed, row.candidate, row.repository)
    return [row.name, *(text or "-" for text in texts), remarks]


def _summary(table: PackageTable, arguments: Namespace) -> str:
    count = counted(len(table.rows), "upgrade" if arguments.upgradable else "package")
    if fixes := sum(row.security for row in table.rows):
        count += f", {fixes} with a security fix"
    if table.age is None:
        return f"{count}. There is no metadata."
    if arguments.refresh == "always" and not table.doubt:
        return f"{count}. The metadata was refreshed for this list."
    ages = (counted(int(table.age // size), unit) for unit, size in _UNITS if table.age >= size)
    return f"{count}. The metadata is {next(ages, 'under a minute')} old."
