"""This module finds the packages that fired a failing trigger, which dpkg does not say."""

import glob
import os
from typing import Collection, List, Set

from pkgbatch.protocol.records import Fault
from pkgbatch.workers.apt.database.dpkg import admin_path


def blame(fault: Fault, moved: Collection[str]) -> Fault:
    """Blames a script of a package that did not move on those that set off its trigger."""
    if fault.kind != "script" or not fault.packages or fault.packages[0] in moved:
        return fault
    lines = map(str.split, _control_files(fault.packages[0], "triggers"))
    watched = {words[1] for words in lines if len(words) > 1 and words[0].startswith("interest")}
    culprits = [name for name in moved if _touches(name, watched)]
    # A removed package leaves no evidence, so without any the whole transaction is to blame.
    return Fault("trigger", culprits or list(moved), fault.message)


def _touches(package: str, watched: Set[str]) -> bool:
    """Says whether the package has a file in a watched place, or mentions a watched trigger."""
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
