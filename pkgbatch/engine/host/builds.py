"""Exact builds, for locks and for undoing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pkgbatch.errors import StartError
from pkgbatch.providers import Provider
from pkgbatch.providers.interface import CanLock
from pkgbatch.workers.protocol import Build


class Builds:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self.pins: tuple[tuple[str, str], ...] = ()
        """Keys and versions that the solver prefers, in every load."""

    def expect_support(self) -> CanLock:
        if not isinstance(self._provider, CanLock):
            raise StartError(f"the provider {self._provider.name} does not support locks")
        return self._provider

    def incoming(self) -> list[Build]:
        return self.expect_support().incoming()

    def archives(self) -> Mapping[str, Sequence[str]]:
        return self.expect_support().archives()

    def closure(self, packages: Sequence[str]) -> list[Build]:
        return self.expect_support().closure(packages)

    def cached(self, package: str, version: str) -> str:
        able = isinstance(self._provider, CanLock)
        return self.expect_support().cached(package, version) if able else ""
