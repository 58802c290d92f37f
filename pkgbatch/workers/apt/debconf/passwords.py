"""The passwords that debconf holds. A script may print one that an earlier run has given."""

import re
from typing import List

from pkgbatch.protocol.secret import Secret

_PATH = "/var/cache/debconf/passwords.dat"


def stored() -> List[Secret]:
    try:
        with open(_PATH, encoding="utf-8", errors="surrogateescape") as stream:
            return list(map(Secret, re.findall(r"^Value: (.+)", stream.read(), re.MULTILINE)))
    except FileNotFoundError:
        return []
