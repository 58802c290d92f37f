"""This module holds the installed packages as Salt lists them, and compares two such lists."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from salt.utils.data import compare_dicts

from pkgbatch.integrations.salt.running.stock import Functions

Versions = dict[str, list[str]]
Listed = tuple[Any, Any]
"""These are one package's versions in each of the two lists, or None."""


class PackageLists(NamedTuple):
    installed: Versions
    removed: Versions
    """On apt, these are the packages that are not yet purged."""

    @classmethod
    def read(cls, functions: Functions) -> PackageLists:
        listing = functions["pkg.list_pkgs"]
        return cls(listing(versions_as_list=True), listing(versions_as_list=True, removed=True))

    def entry(self, name: str) -> Listed:
        return self.installed.get(name), self.removed.get(name)

    def differing(self, other: PackageLists) -> set[str]:
        names = {name for listing in (*self, *other) for name in listing}
        return {name for name in names if self.entry(name) != other.entry(name)}

    def updated(self, now: PackageLists, excepting: Collection[str]) -> PackageLists:
        """Returns `now`, but with the excepted packages as they are here."""
        return PackageLists(
            *(
                {n: v for n, v in new.items() if n not in excepting}
                | {n: v for n, v in old.items() if n in excepting}
                for old, new in zip(self, now)
            )
        )

    def changes_since(self, before: PackageLists, *, purge: bool) -> dict[str, Any]:
        """Returns them in the shape of `pkg.install` and `pkg.remove`, or of `pkg.purge`."""
        installed, removed = map(compare_dicts, map(_joined, before), map(_joined, self))
        return {"removed": removed, "installed": installed} if purge else dict(installed)


def _joined(versions: Versions) -> dict[str, str]:
    return {name: ",".join(each) for name, each in versions.items()}
