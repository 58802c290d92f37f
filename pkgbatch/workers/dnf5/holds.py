"""dnf5's built-in version locks."""

import fnmatch
from typing import Any, List, Set

import libdnf5

from ..rpm.package import Rpm


def _is_hold(entry: Any) -> bool:
    """An entry that only has `!=` conditions excludes versions, and holds nothing."""
    operators = {condition.get_comparator_str() for condition in entry.get_conditions()}
    return operators != {"!="}


def held(base: Any, names: List[str]) -> Set[str]:
    config = base.get_rpm_package_sack().get_versionlock_config()
    patterns = [entry.get_name() for entry in config.get_packages() if _is_hold(entry)]
    return {name for pattern in patterns for name in fnmatch.filter(names, pattern)}


def update(base: Any, release: Set[str], hold: List[Rpm]) -> None:
    config = base.get_rpm_package_sack().get_versionlock_config()
    entries = config.get_packages()
    for index in reversed(range(len(entries))):
        if entries[index].get_name() in release and _is_hold(entries[index]):
            del entries[index]
    for name, version in sorted({(package.name, package.version) for package in hold}):
        conditions = libdnf5.rpm.VectorVersionlockCondition()
        conditions.append(libdnf5.rpm.VersionlockCondition("evr", "=", version))
        entry = libdnf5.rpm.VersionlockPackage(name, conditions)
        entry.set_comment("Held by pkgbatch")
        entries.append(entry)
    config.save()


def lift(base: Any, names: Set[str]) -> None:
    """For this process only."""
    if names:
        sack, lifted = base.get_rpm_package_sack(), libdnf5.rpm.PackageSet(base)
        hidden = sack.get_versionlock_excludes()
        for package in hidden:
            if package.get_name() in names:
                lifted.add(package)
        sack.remove_versionlock_excludes(lifted)
