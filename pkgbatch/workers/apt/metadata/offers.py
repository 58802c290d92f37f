"""This module says what apt's sources have for packages, as `apt list` does.

It asks `apt-cache policy`, which takes a tenth of the time that python-apt needs to open its cache,
since that works out the state of every dependency first.
"""

import fnmatch
import glob
import os
import re
from typing import Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Set

import apt_pkg

from pkgbatch.protocol.names import is_pattern
from pkgbatch.protocol.records import Offer, Offers
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.database.dpkg import DpkgDatabase, key_of, without_zero_epoch
from pkgbatch.workers.apt.solving.security import names_security
from pkgbatch.workers.runtime import system

_INDEX = re.compile(
    r"^ *-?\d+ (.* Packages)\n(?: +release (.*)\n)?(?: +origin (.*))?", re.MULTILINE
)
_PACKAGE = re.compile(r"^(\S+):\n.*\n  Candidate: (\S+)\n((?: .*\n)*)", re.MULTILINE)
_VERSION = re.compile(r"^ (\*\*\*|   ) (\S+) (-?\d+).*\n((?: {6,}.*\n)*)", re.MULTILINE)
_PLACE = re.compile(r"(-?\d+) (.*)")
_PROVIDERS = re.compile(
    r"^Package: (\S+)\n(?:.*\n)*?Reverse Provides: *\n((?:(?!Package: ).+\n)*)", re.MULTILINE
)
_NAMES_A_CALL = 5000


class _Index(NamedTuple):
    repository: str
    is_security: bool


class _Listed(NamedTuple):
    """This is one build in a package's table of versions."""

    version: str
    priority: int
    is_installed: bool
    indexes: List[_Index]
    """These have it. The one with the highest priority comes first."""


def look_up(database: DpkgDatabase, names: Optional[Sequence[str]]) -> Offers:
    installed = [key for key, entry in database.entries.items() if entry.present]
    keys = sorted(installed if names is None else _keys(names, installed))
    sources = _ask("policy")
    parts = (keys[start : start + _NAMES_A_CALL] for start in range(0, len(keys), _NAMES_A_CALL))
    tables = "".join(_ask("policy", "--", *part)() for part in parts)
    indexes = {found[1]: _index(found[2], found[3]) for found in _INDEX.finditer(sources())}
    offers = {
        key: _offer(key, candidate, list(_builds(table, indexes)))
        for key, candidate, table in _PACKAGE.findall(tables)
    }
    virtual = [key for key in offers if not (offers[key].candidate or database[key].present)]
    offers.update((key, Offer(key, providers=own)) for key, own in _providers(virtual).items())
    return Offers([offers.get(key, Offer(key)) for key in keys], _date_of_lists())


def _providers(keys: Sequence[str]) -> Dict[str, List[str]]:
    shown = _ask("showpkg", "--", *keys[:_NAMES_A_CALL])() if keys else ""
    return {
        key: sorted({line.split()[0] for line in lines.splitlines()})
        for key, lines in _PROVIDERS.findall(shown)
    }


def _ask(verb: str, *arguments: str) -> Callable[[], str]:
    return system.started(["apt-cache", verb, *configuration.overrides(), *arguments])


def _keys(spellings: Sequence[str], installed: Sequence[str]) -> Set[str]:
    """Without an architecture, a name stands for the native package and for any installed one."""
    everything = _ask("pkgnames")().split() if any(map(is_pattern, spellings)) else []
    keys: Set[str] = set()
    for name, _, arch in (spelling.partition(":") for spelling in spellings):
        matches = fnmatch.filter(everything, name) if is_pattern(name) else [name]
        keys.update(key_of(match, arch) for match in matches)
        if not arch:
            keys.update(k for k in installed if fnmatch.fnmatchcase(k.partition(":")[0], name))
    return keys


def _index(release: Optional[str], server: Optional[str]) -> _Index:
    """Names a repository by the one of its names that does not change as its release ages."""
    fields = dict(re.findall(r"(?:^|,)(\w)=([^,]*)", release or ""))
    suite, codename, label = (fields.get(letter, "") for letter in "anl")
    # Debian's bookworm-backports is oldstable-backports too, and Ubuntu's noble-backports is noble.
    name = (suite if suite.startswith(codename) else codename) or server or "local"
    return _Index(name, any(map(names_security, (suite, codename, label))))


def _builds(table: str, indexes: Dict[str, _Index]) -> Iterator[_Listed]:
    """Yields the newest first."""
    for mark, version, priority, lines in _VERSION.findall(table):
        places = sorted(_PLACE.findall(lines), key=lambda place: -int(place[0]))
        own = [indexes[name] for _, name in places if name in indexes]
        yield _Listed(without_zero_epoch(version), int(priority), mark == "***", own)


def _offer(key: str, candidate: str, builds: List[_Listed]) -> Offer:
    current = next((n for n, build in enumerate(builds) if build.is_installed), 0)
    newer = builds[:current]
    fixes = (build for build in newer if build.version != builds[current].version)
    # One version may be several builds, and apt then takes the first of the highest priority.
    copies = [build for build in builds if build.version == without_zero_epoch(candidate)]
    chosen = max(copies, key=lambda build: build.priority, default=None)
    offered = [build for build in builds if build.indexes and build.priority > 0]
    return Offer(
        key,
        chosen.version if chosen else "",
        chosen.indexes[0].repository if chosen and chosen.indexes else "",
        is_upgrade=chosen in newer,
        security=any(index.is_security for build in fixes for index in build.indexes),
        usual=max(offered, key=lambda build: build.priority).version if offered else "",
    )


def _date_of_lists() -> Optional[float]:
    """apt notes no time of its last refresh, but dates each list as its server did."""
    folder = glob.escape(apt_pkg.config.find_dir("Dir::State::lists"))
    paths = glob.glob(f"{folder}*Release") or glob.glob(f"{folder}*Packages*")
    return max((os.path.getmtime(path) for path in paths if os.path.exists(path)), default=None)
