"""The packages that an upgrade or an autoremove leaves alone, and how that is told."""

from __future__ import absolute_import

from fnmatch import fnmatchcase

MYPY = False
if MYPY:
    from typing import Dict, List, Mapping

    from pkgbatch.workers.protocol import Want


def why_spared(want, *names):
    # type: (Want, str) -> str
    """For a package that goes by these names. Empty if it may move."""
    reasons = (why for pattern, why in want.spared for name in names if fnmatchcase(name, pattern))
    return next(reasons, "")


def skipped_note(reasons):
    # type: (Mapping[str, str]) -> str
    by_reason = {}  # type: Dict[str, List[str]]
    for name in sorted(reasons):
        by_reason.setdefault(reasons[name], []).append(name)
    parts = ("skipped %s (%s)" % (", ".join(names), why) for why, names in by_reason.items())
    return "; ".join(sorted(parts))
