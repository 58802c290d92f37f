"""Reads /etc/os-release. The standard library can do so only from Python 3.10."""

import os
import re

PATH = "/etc/os-release"


def read(path: str = PATH) -> dict[str, str]:
    """Returns the file's variables, or none if the host has no such file."""
    for found in filter(os.path.exists, (path, "/usr/lib/os-release")):
        with open(found, errors="replace") as stream:
            return dict(re.findall(r"""^(\w+)=["']?([^"'\n]*)""", stream.read(), re.MULTILINE))
    return {}
