"""This module reads and extends the architectures whose packages dpkg and apt will take."""

import re
from typing import Dict, List, Optional, Sequence, Set

import apt_pkg

from pkgbatch.protocol.records import Standing
from pkgbatch.workers.apt.configuration import PRETENDED_ARCHITECTURES, pretended_architectures
from pkgbatch.workers.replies import WorkerError, unknown
from pkgbatch.workers.runtime import system


def usable() -> List[str]:
    """apt's settings may have a list of their own, and then both must agree."""
    known = {apt_pkg.config["APT::Architecture"], *_foreign(), *pretended_architectures()}
    return [name for name in apt_pkg.get_architectures() if name in known]


def add(names: Sequence[str], dry_run: bool) -> Dict[str, str]:
    """Returns the environment in which later workers of a dry run see the new architectures."""
    for name in sorted(set(names) - _real_ones()):
        # dpkg would add any word, and every refresh would then look for its lists.
        raise WorkerError(f"dpkg knows no architecture {name}", "not_found")
    if dry_run:
        return {PRETENDED_ARCHITECTURES: " ".join([*pretended_architectures(), *names])}
    for name in names:
        system.output_of(["dpkg", "--add-architecture", name])
    return {}


def why_lacking(name: str) -> Optional[Standing]:
    """Explains a missing package by its architecture, if the host does not have that."""
    if name in apt_pkg.get_architectures() or name in _foreign():
        return None
    if name not in _real_ones():
        return unknown(f"dpkg knows no architecture {name}")
    advice = f"add `architectures: [{name}]` to the plan, or run `dpkg --add-architecture {name}`"
    return unknown(f"this host does not have the architecture {name}", advice)


def _foreign() -> List[str]:
    return system.output_of(["dpkg", "--print-foreign-architectures"]).split()


def _real_ones() -> Set[str]:
    """Reads dpkg's tables, in which a row may stand for every kind of processor."""

    def column(table: str, number: int) -> List[str]:
        with open(f"/usr/share/dpkg/{table}", encoding="utf-8") as rows:
            return [row.split()[number] for row in rows if re.match(r"\w", row)]

    processors = column("cputable", 0)
    return {name.replace("<cpu>", cpu) for name in column("tupletable", 1) for cpu in processors}
