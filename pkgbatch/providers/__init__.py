"""The interface between the engine and a package manager. See docs/providers.md."""

from pkgbatch.providers.interface import Locked, Provider, ProviderError, Unsolvable
from pkgbatch.providers.records import (
    Commit,
    Database,
    Entry,
    Fault,
    Metadata,
    Scope,
    Solution,
    Standing,
    Want,
)

__all__ = [
    "Commit",
    "Database",
    "Entry",
    "Fault",
    "Locked",
    "Metadata",
    "Provider",
    "ProviderError",
    "Scope",
    "Solution",
    "Standing",
    "Unsolvable",
    "Want",
]
