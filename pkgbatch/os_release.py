"""What the host's distribution says of itself. `platform` can read this only from Python 3.10."""

import os
import re

PATH = "/etc/os-release"


def read(path: str = PATH) -> dict[str, str]:
    """Empty if the host has no such file."""
    for found in filter(os.path.exists, (path, "/usr/lib/os-release")):
        with open(found, errors="replace") as stream:
            return dict(re.findall(r"""^(\w+)=["']?([^"'\n]*)""", stream.read(), re.MULTILINE))
    return {}
