"""This module decides whether two states' packages end alike in one transaction and in two.

A transaction unpacks its packages and runs their scripts in an order of its own.
"""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from pkgbatch.footprints.footprint import Footprint
from pkgbatch.footprints.manager_settings import ManagerConfiguration
from pkgbatch.footprints.paths import is_generic, parents

_ONLY_LOOKED_AT = ("/dev/", "/proc/", "/sys/", "/run/systemd/system")


@dataclass(frozen=True, eq=False)
class Share:
    """A share is one state's part of a proposed transaction."""

    id: str
    packages: Sequence[str]
    """These are the packages that move for it, and for no state before it."""
    read: Callable[[], Footprint]
    unread_repositories: Sequence[str] = ()
    """The solver had to choose without these, or with their old metadata."""

    @cached_property
    def footprint(self) -> Footprint:
        """The archives are read on first use, which takes about as long as decompressing them."""
        return self.read()


Admit = Callable[[Sequence[Share]], int]
"""Returns how many of the leading states may share a transaction."""


def in_order(shares: Sequence[Share]) -> int:
    """Admits states for as long as the archives show that they end as they would one by one."""
    configuration = ManagerConfiguration()
    for place in range(1, len(shares)):
        previous, later = shares[place - 1].footprint, shares[place].footprint
        if previous.doubt or later.doubt or configuration.changed_by(previous):
            return place
        if any(why_order_matters(share.footprint, later) for share in shares[:place]):
            return place
    return len(shares)


def why_order_matters(earlier: Footprint, later: Footprint) -> str | None:
    directions = [pair for pair in ((earlier, later), (later, earlier)) if pair[0].runs_a_script()]
    checks = (check(*pair) for check in (_looks_at, _name_one_path) for pair in directions)
    return later.drives_out(earlier) or next(chain(_both(earlier, later), *checks), None)


def _both(one: Footprint, other: Footprint) -> Iterator[str]:
    for path in sorted(one.files.keys() & other.files.keys()):
        yield f"{one.files[path]} and {other.files[path]} both have {path}"
    # The script that runs first gets the lower user id, or the port.
    if (first := one.starts_services()) and (second := other.starts_services()):
        yield f"{first}, and {second}"
    for maker, user in ((one, other), (other, one)):
        if (made := maker.makes_accounts()) and (used := user.uses_accounts()):
            yield f"{made}, and {used}"


def _looks_at(reader: Footprint, other: Footprint) -> Iterator[str]:
    """Yields the ways in which the reader's scripts may notice the other's packages."""
    for word in sorted(reader.commands.keys() & other.names.keys()):
        yield f"a script of {reader.commands[word]} names {word}, of {other.names[word]}"
    for unit in sorted(other.units):
        if key := reader.words.get(unit) or reader.words.get(unit.removesuffix(".service")):
            yield f"a script of {key} names {unit}, of {other.names[unit]}"
    for path, key in sorted(reader.named.items()):
        if owner := other.files.get(path) or (not is_generic(path) and other.folders.get(path)):
            yield f"a script of {key} names {path}, which {owner} ships"
    for pattern, key in sorted(reader.patterns.items()):
        for path in fnmatch.filter(other.files, pattern):
            yield f"a script of {key} names {pattern}, and {other.files[path]} ships {path}"
    mentioned = {**reader.embedded, **reader.called}
    for path in sorted(mentioned.keys() & other.files.keys()):
        yield f"a program that {mentioned[path]} may run names {path}, of {other.files[path]}"


def _name_one_path(one: Footprint, other: Footprint) -> Iterator[str]:
    for path, key in sorted({**one.named, **one.patterns}.items()):
        for place in (path, *parents(path)):
            owner = other.named.get(place) or other.patterns.get(place)
            if owner and _may_be_written(place):
                yield f"scripts of {key} and {owner} both name {place}"


def _may_be_written(path: str) -> bool:
    """Scripts only run and read the programs that are already installed."""
    is_installed = path.startswith(("/usr/", "/bin/", "/sbin/", "/lib")) and os.path.isfile(path)
    return not (is_installed or is_generic(path) or f"{path}/".startswith(_ONLY_LOOKED_AT))
