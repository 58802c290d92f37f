"""Exact builds and version locks, for locks and for undoing."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from pkgbatch.errors import StartError
from pkgbatch.protocol.records import Build
from pkgbatch.providers import Provider
from pkgbatch.providers.interface import CanLock

if TYPE_CHECKING:
    from pkgbatch.features.lockfile.lock_format import LockedPackage


class Builds:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self.pins: tuple[tuple[str, str], ...] = ()
        """The keys and versions that the solver prefers, in every load."""
        self.checksums: tuple[str, ...] = ()
        """The files that it prefers, where several repositories have one version."""

    def prefer(self, packages: Collection[LockedPackage]) -> None:
        self._able()
        self.pins = tuple((package.name, package.version) for package in packages)
        self.checksums = tuple(package.checksum for package in packages if package.checksum)

    def incoming(self) -> list[Build]:
        return self._able().incoming()

    def archives(self) -> Mapping[str, Sequence[str]]:
        return self._able().archives()

    def at_hand(self) -> Mapping[str, Sequence[str]]:
        """As `archives`, but a provider that cannot name them has none."""
        return self.archives() if isinstance(self._provider, CanLock) else {}

    def closure(self, packages: Sequence[str]) -> list[Build]:
        return self._able().closure(packages)

    def cached(self, package: str, version: str) -> str:
        able = isinstance(self._provider, CanLock)
        return self._able().cached(package, version) if able else ""

    def version_locks(self, packages: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return self._provider.version_locks(packages) if packages else {}

    def set_version_locks(self, locks: Mapping[str, Sequence[str]]) -> None:
        self._provider.set_version_locks(locks)

    def _able(self) -> CanLock:
        if not isinstance(self._provider, CanLock):
            raise StartError(f"the provider {self._provider.name} does not support locks")
        return self._provider
