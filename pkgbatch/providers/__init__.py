"""This package has the interface to a package manager. See docs/providers.md."""

from pkgbatch.plan.constraints import Constraint
from pkgbatch.protocol.records import (
    MAX_AGES,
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
from pkgbatch.protocol.scrubber import Scrubber
from pkgbatch.providers.interface import (
    Locked,
    Observer,
    Provider,
    ProviderError,
    Unsolvable,
)
from pkgbatch.providers.registry import create, family_of, names

__all__ = [
    "MAX_AGES",
    "Commit",
    "Constraint",
    "Database",
    "Entry",
    "Fault",
    "Locked",
    "Metadata",
    "Observer",
    "Provider",
    "ProviderError",
    "Scope",
    "Scrubber",
    "Solution",
    "Standing",
    "Unsolvable",
    "Want",
    "create",
    "family_of",
    "names",
]
