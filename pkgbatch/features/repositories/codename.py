"""`$codename`, the one variable of a plan that apt does not know by itself."""

from __future__ import annotations

import re

from pkgbatch import os_release

# Vendors publish for the release that a derivative is built on.
_FIELDS = ("UBUNTU_CODENAME", "DEBIAN_CODENAME", "VERSION_CODENAME")
_VARIABLE = re.compile(r"\$codename(?![A-Za-z0-9])|\$\{codename\}")


def with_codename(text: str) -> str:
    """Raises `ValueError`."""
    if not _VARIABLE.search(text):
        return text
    codename = next(filter(None, map(os_release.read().get, _FIELDS)), None)
    if codename is None:
        raise ValueError(f"{os_release.PATH} has no VERSION_CODENAME; write the suite's name")
    return _VARIABLE.sub(codename, text)
