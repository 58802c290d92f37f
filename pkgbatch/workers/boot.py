"""The running kernel, which is known by its files and not by a package's name."""

from __future__ import absolute_import

import os

MYPY = False
if MYPY:
    from typing import Iterable, List

_FILES = ("/boot/vmlinuz-%s", "/boot/vmlinux-%s") + tuple(
    root + "/modules/%s/" + name for root in ("/lib", "/usr/lib") for name in ("vmlinuz", "kernel")
)


def files():
    # type: () -> List[str]
    """Its image and its folder of modules, by each path under which a package may list them."""
    return [path for path in (form % os.uname()[2] for form in _FILES) if os.path.lexists(path)]


def spared_note(packages):
    # type: (Iterable[str]) -> str
    names = ", ".join(sorted(packages))
    return "kept %s: a pattern never takes the running kernel" % names if names else ""
