"""dnf5's built-in version locks."""

import fnmatch
from typing import Any, Dict, List, Set

import libdnf5

from pkgbatch.workers.rpm.package import Rpm


def _is_hold(entry: Any) -> bool:
    """An entry that only has `!=` conditions excludes versions, and holds nothing."""
    operators = {condition.get_comparator_str() for condition in entry.get_conditions()}
    return operators != {"!="}


def kinds(base: Any, names: List[str]) -> Dict[str, str]:
    """A version may match any of a name's entries, so one range makes its lock a range."""
    found: Dict[str, str] = {}
    config = base.get_rpm_package_sack().get_versionlock_config()
    for entry in filter(_is_hold, config.get_packages()):
        exact = any(
            (c.get_key_str(), c.get_comparator_str()) == ("evr", "=") and "-" in c.get_value()
            for c in entry.get_conditions()
        )
        for name in fnmatch.filter(names, entry.get_name()):
            found[name] = found.get(name, "exact") if exact else "range"
    return found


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
