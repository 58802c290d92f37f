"""This module says what apt's sources have for packages, as `apt list` does."""

import fnmatch
import glob
import os
from typing import Any, Iterator, Optional, Sequence

import apt_pkg

from pkgbatch.protocol.names import is_pattern
from pkgbatch.protocol.records import Offer, Offers
from pkgbatch.workers.apt.database.dpkg import DpkgDatabase, key_of
from pkgbatch.workers.apt.solving.security import SecurityFixes
from pkgbatch.workers.apt.solving.selection import key, version_of


def look_up(
    cache: Any,
    depcache: Any,
    database: DpkgDatabase,
    names: Optional[Sequence[str]],
    upgradable: bool,
) -> Offers:
    security = SecurityFixes(cache, depcache)

    def offer(name: str) -> Offer:
        if name not in cache:
            return Offer(name)
        package = cache[name]
        candidate = depcache.get_candidate_ver(package)
        is_installed = package.current_ver is not None
        return Offer(
            name,
            version_of(candidate) if candidate else "",
            _repository(candidate, depcache.policy) if candidate else "",
            is_upgrade=is_installed and depcache.is_upgradable(package),
            security=is_installed and security.fix_for(package) is not None,
            usual=_usual_version(package, depcache.policy),
        )

    installed = [name for name, entry in database.entries.items() if entry.present]
    keys = installed if names is None else {k for n in names for k in _keys(n, cache, installed)}
    if upgradable:
        keys = [name for name in keys if name in cache and depcache.is_upgradable(cache[name])]
    return Offers(list(map(offer, sorted(keys))), _date_of_lists())


def _keys(spelling: str, cache: Any, installed: Sequence[str]) -> Iterator[str]:
    """Without an architecture, a name stands for the native package and for any installed one."""
    name, _, arch = spelling.partition(":")
    if not arch:
        yield from (own for own in installed if fnmatch.fnmatchcase(own.partition(":")[0], name))
    if not is_pattern(name):
        yield key_of(name, arch)
        return
    real = (p for p in cache.packages if p.has_versions and fnmatch.fnmatchcase(p.name, name))
    yield from (key(package) for package in real if key(package) == key_of(package.name, arch))


def _repository(version: Any, policy: Any) -> str:
    """Names the source that ranks highest, by the name that does not change as a release ages."""
    files = [file for file, _ in version.file_list if not file.not_source]
    if not files:
        return ""
    file = max(files, key=policy.get_priority)
    # Debian's bookworm-backports is oldstable-backports too, and Ubuntu's noble-backports is noble.
    suite, codename = file.archive or "", file.codename or ""
    return str((suite if suite.startswith(codename) else codename) or file.site or "local")


def _usual_version(package: Any, policy: Any) -> str:
    offered = [v for v in package.version_list if v.downloadable and policy.get_priority(v) > 0]
    return version_of(max(offered, key=policy.get_priority)) if offered else ""


def _date_of_lists() -> Optional[float]:
    """apt notes no time of its last refresh, but dates each list as its server did."""
    folder = glob.escape(apt_pkg.config.find_dir("Dir::State::lists"))
    paths = glob.glob(f"{folder}*Release") or glob.glob(f"{folder}*Packages*")
    return max((os.path.getmtime(path) for path in paths if os.path.exists(path)), default=None)
