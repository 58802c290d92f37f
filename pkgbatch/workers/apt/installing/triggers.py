"""Which packages fired a trigger. dpkg does not say, so its own records of them are read."""

import glob
import os
from typing import Iterable, List, Set

from pkgbatch.workers.apt.database.dpkg import admin_path


def fired_by(owner: str, packages: Iterable[str]) -> List[str]:
    """Those that have a file where the owner watches, or that mention one of its triggers."""
    watched = {
        words[1]
        for words in map(str.split, _control_files(owner, "triggers"))
        if len(words) > 1 and words[0].startswith("interest")
    }
    return [name for name in packages if _touches(name, watched)]


def _touches(package: str, watched: Set[str]) -> bool:
    folders = tuple(f"{trigger}/" for trigger in watched)
    if any(path in watched or path.startswith(folders) for path in _control_files(package, "list")):
        return True
    scripts = _control_files(package, "triggers", "preinst", "postinst")
    return any(not watched.isdisjoint(line.split()) for line in scripts)


def _control_files(package: str, *kinds: str) -> List[str]:
    lines: List[str] = []
    for kind in kinds:
        stem = os.path.join(admin_path("info"), package.partition(":")[0])
        for path in glob.glob(f"{stem}.{kind}") + glob.glob(f"{stem}:*.{kind}"):
            with open(path, errors="replace") as stream:
                lines += stream.read().splitlines()
    return lines
