"""This module reads and writes the version locks that are built into dnf5."""

import fnmatch
import json
from typing import Any, Dict, List, Set, Tuple

import libdnf5

from pkgbatch.workers.rpm.database.version_locks import VersionLocks
from pkgbatch.workers.rpm.nevra import Rpm


class Dnf5VersionLocks(VersionLocks):
    """Gives each entry of versionlock.toml as a line of JSON."""

    def __init__(self, base: Any) -> None:
        self._sack = base.get_rpm_package_sack()

    def kinds(self, names: List[str]) -> Dict[str, str]:
        found: Dict[str, str] = {}
        config = self._sack.get_versionlock_config()
        for entry in filter(_is_hold, config.get_packages()):
            exact = any((k, op) == ("evr", "=") and "-" in v for k, op, v in _conditions(entry))
            for name in fnmatch.filter(names, entry.get_name()):
                found[name] = found.get(name, "exact") if exact else "range"
        return found

    def with_exclusions(self, names: List[str]) -> Set[str]:
        config = self._sack.get_versionlock_config()
        patterns = [entry.get_name() for entry in config.get_packages() if not _is_hold(entry)]
        return {name for pattern in patterns for name in fnmatch.filter(names, pattern)}

    def entries(self, names: List[str]) -> Dict[str, List[str]]:
        found: Dict[str, List[str]] = {name: [] for name in names}
        config = self._sack.get_versionlock_config()
        for entry in config.get_packages():
            if entry.get_name() in found and _is_hold(entry):
                text = _as_text(entry.get_name(), _conditions(entry), entry.get_comment())
                found[entry.get_name()].append(text)
        return found

    def entry_for(self, package: Rpm) -> str:
        return _as_text(package.name, [("evr", "=", package.version)], "Held by pkgbatch")

    def update(self, release: Set[str], entries: List[str]) -> None:
        config = self._sack.get_versionlock_config()
        stored = config.get_packages()
        for index in reversed(range(len(stored))):
            if stored[index].get_name() in release and _is_hold(stored[index]):
                del stored[index]
        for fields in map(json.loads, entries):
            conditions = libdnf5.rpm.VectorVersionlockCondition()
            for condition in fields["conditions"]:
                conditions.append(libdnf5.rpm.VersionlockCondition(*condition))
            entry = libdnf5.rpm.VersionlockPackage(fields["name"], conditions)
            entry.set_comment(fields["comment"])
            stored.append(entry)
        config.save()


def _conditions(entry: Any) -> List[Tuple[str, str, str]]:
    return [
        (c.get_key_str(), c.get_comparator_str(), c.get_value()) for c in entry.get_conditions()
    ]


def _is_hold(entry: Any) -> bool:
    """Says whether an entry holds a package. One with only `!=` conditions excludes versions."""
    return {operator for _, operator, _ in _conditions(entry)} != {"!="}


def _as_text(name: str, conditions: List[Tuple[str, str, str]], comment: str) -> str:
    return json.dumps({"name": name, "conditions": conditions, "comment": comment})


def lift(base: Any, names: Set[str]) -> None:
    """Shows the versions that locks on these names hide, in this process only."""
    if names:
        sack = base.get_rpm_package_sack()
        lifted = libdnf5.rpm.PackageSet(base)
        hidden = sack.get_versionlock_excludes()
        for package in hidden:
            if package.get_name() in names:
                lifted.add(package)
        sack.remove_versionlock_excludes(lifted)
