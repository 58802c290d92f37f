"""This module reads and sets which groups and environments dnf 4's history lists as installed."""

from typing import Any, List, Mapping, Set

import dnf.exceptions
import libdnf.transaction

from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.dnf4 import reasons
from pkgbatch.workers.rpm.nevra import Rpm


def read(persistdir: str) -> List[str]:
    with reasons.reading_history(persistdir) as history:
        if not history:
            return []
        # libdnf hands these patterns to SQL as they are.
        groups = (item.getCompsGroupItem() for item in history.getCompsGroupItemsByPattern("%"))
        found = [group.getGroupId() for group in groups]
        for item in history.getCompsEnvironmentItemsByPattern("%"):
            found.append("^" + item.getCompsEnvironmentItem().getEnvironmentId())
        return found


def write(base: Any, recorded: Mapping[str, bool], packages: List[Rpm]) -> None:
    """Acts as `dnf group mark`, and also gives the groups those of the packages that they have."""
    history = base.history
    for name in (name for name, is_recorded in recorded.items() if not is_recorded):
        records = history.env if name.startswith("^") else history.group
        records.remove(records.get(name.lstrip("^")))
    new = {name for name, is_recorded in recorded.items() if is_recorded}
    members = _record(base, new) if new else set()
    theirs = [package.name for package in packages if package.name in members]
    for package in base.sack.query().installed().filter(name=theirs):
        history.set_reason(package, libdnf.transaction.TransactionItemReason_GROUP)
    reasons.add_entry(history)


def _record(base: Any, names: Set[str]) -> Set[str]:
    """Records these groups and environments, and returns the groups' installed members."""
    types = libdnf.transaction.listToCompsPackageType(list(base.conf.group_package_types))
    groups = base.history.group._installed
    comps = base.comps
    solver = base._build_comps_solver()
    others = {group.id for group in comps.groups} - names
    try:
        for name in sorted(names, key=lambda name: name[0] != "^"):  # An environment brings groups.
            if name.startswith("^"):
                solver._environment_install(name[1:], types, exclude_groups=others)
            elif name not in groups:
                solver._group_install(name, types)
    except dnf.exceptions.CompsError as error:
        raise WorkerError(f"cannot restore a group: {error}", "not_found") from None
    installed = {package.name for package in base.sack.query().installed()}
    members = [
        p for group in groups.values() for p in group.getPackages() if p.getName() in installed
    ]
    for member in members:
        member.setInstalled(True)
    return {member.getName() for member in members}
