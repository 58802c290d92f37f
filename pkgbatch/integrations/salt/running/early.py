"""Changes that were made ahead of their states. Until a state's turn, Salt does not see its own."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from salt.utils.data import compare_dicts

from pkgbatch.integrations.salt.running.stock import Functions

Versions = dict[str, list[str]]


class Packages(NamedTuple):
    """As Salt lists them."""

    installed: Versions
    removed: Versions
    """On apt, those that are not yet purged."""

    @classmethod
    def read(cls, functions: Functions) -> Packages:
        listing = functions["pkg.list_pkgs"]
        return cls(listing(versions_as_list=True), listing(versions_as_list=True, removed=True))

    def entry(self, name: str) -> Entry:
        return self.installed.get(name), self.removed.get(name)

    def differing(self, other: Packages) -> set[str]:
        names = {name for listing in (*self, *other) for name in listing}
        return {name for name in names if self.entry(name) != other.entry(name)}

    def changes_since(self, before: Packages, *, purge: bool) -> dict[str, Any]:
        """In the shape of `pkg.install` and `pkg.remove`, or of `pkg.purge`."""
        installed, removed = map(compare_dicts, map(_joined, before), map(_joined, self))
        return {"removed": removed, "installed": installed} if purge else dict(installed)


Entry = tuple[Any, Any]


class _Change(NamedTuple):
    tag: str
    old: Entry
    new: Entry


class Early:
    def __init__(self) -> None:
        self._changes: dict[str, _Change] = {}
        self.succeeded: dict[str, bool] = {}
        """For each state that was run ahead of its turn, by tag."""

    def add(self, before: Packages, after: Packages, owners: Mapping[str, str]) -> None:
        """`owners` has the tag of the state that each package's change belongs to."""
        for name, tag in owners.items():
            self._changes[name] = _Change(tag, before.entry(name), after.entry(name))

    def hide(self, packages: Packages) -> Packages:
        """Undoes the changes in these very lists, apart from any that was overwritten since."""
        for name, change in self._changes.items():
            if packages.entry(name) == change.new:
                for listing, old in zip(packages, change.old):
                    listing.pop(name, None)
                    listing.update({name: old} if old else {})
        return packages

    def hidden_versions(self, packages: Packages) -> dict[str, str]:
        hidden = (n for n, change in self._changes.items() if packages.entry(n) == change.new)
        return {name: packages.installed[name][-1] for name in hidden if name in packages.installed}

    def reveal(self, tag: str, names: Collection[str] = ()) -> list[str]:
        """Stop hiding the state's changes. It takes those of other states to these names too."""
        taken = [name for name in names if name in self._changes and self._changes[name].tag != tag]
        self._changes = {n: c for n, c in self._changes.items() if c.tag != tag and n not in taken}
        return taken

    @property
    def unreported(self) -> list[str]:
        return sorted(self._changes)


def _joined(versions: Versions) -> dict[str, str]:
    return {name: ",".join(each) for name, each in versions.items()}
