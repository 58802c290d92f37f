"""This module sets why a package is installed, in a file that dnf5's bindings cannot write."""

import os
import re
from typing import List

from pkgbatch.filesystem import files
from pkgbatch.workers.rpm.nevra import Rpm

_ENTRY = re.compile(r'^("([^"\n]+)" *= *\{ *reason *= *")[^"\n]*', re.MULTILINE)


def amend(folder: str, packages: List[Rpm], wanted: bool) -> List[Rpm]:
    """Changes the reason in each package's entry, and returns the packages that have none."""
    path = os.path.join(folder, "packages.toml")
    reason = "User" if wanted else "Dependency"
    if not os.path.exists(path):
        return packages
    with open(path, encoding="utf-8") as stream:
        text = stream.read()
    names = {f"{package.name}.{package.arch}" for package in packages}
    amended = _ENTRY.sub(lambda entry: entry[1] + reason if entry[2] in names else entry[0], text)
    files.rewrite(path, amended.encode(), files.PUBLIC)
    listed = {name for _, name in _ENTRY.findall(text)}
    return [package for package in packages if f"{package.name}.{package.arch}" not in listed]
