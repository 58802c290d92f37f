"""dnf5's built-in version locks."""

import fnmatch
import json
from typing import Any, Dict, List, Sequence, Set, Tuple

import libdnf5

from pkgbatch.workers.rpm.nevra import Rpm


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


def with_exclusions(base: Any, names: List[str]) -> Set[str]:
    config = base.get_rpm_package_sack().get_versionlock_config()
    patterns = [entry.get_name() for entry in config.get_packages() if not _is_hold(entry)]
    return {name for pattern in patterns for name in fnmatch.filter(names, pattern)}


def entries(base: Any, names: List[str]) -> Dict[str, List[str]]:
    """For each name, the entries that `update` drops when it releases it, as lines of JSON."""
    found: Dict[str, List[str]] = {name: [] for name in names}
    config = base.get_rpm_package_sack().get_versionlock_config()
    for entry in config.get_packages():
        if entry.get_name() in found and _is_hold(entry):
            conditions = [
                (c.get_key_str(), c.get_comparator_str(), c.get_value())
                for c in entry.get_conditions()
            ]
            text = _as_text(entry.get_name(), conditions, entry.get_comment())
            found[entry.get_name()].append(text)
    return found


def entries_for(packages: List[Rpm]) -> List[str]:
    builds = sorted({(package.name, package.version) for package in packages})
    return [_as_text(name, [("evr", "=", version)], "Held by pkgbatch") for name, version in builds]


def _as_text(name: str, conditions: List[Tuple[str, str, str]], comment: str) -> str:
    return json.dumps({"name": name, "conditions": conditions, "comment": comment})


def update(base: Any, release: Set[str], added: Sequence[str]) -> None:
    config = base.get_rpm_package_sack().get_versionlock_config()
    stored = config.get_packages()
    for index in reversed(range(len(stored))):
        if stored[index].get_name() in release and _is_hold(stored[index]):
            del stored[index]
    for fields in map(json.loads, added):
        conditions = libdnf5.rpm.VectorVersionlockCondition()
        for condition in fields["conditions"]:
            conditions.append(libdnf5.rpm.VersionlockCondition(*condition))
        entry = libdnf5.rpm.VersionlockPackage(fields["name"], conditions)
        entry.set_comment(fields["comment"])
        stored.append(entry)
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
