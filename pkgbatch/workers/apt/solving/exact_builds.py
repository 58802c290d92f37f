"""This module pins exact builds, describes them for a lock file, and finds them in apt's cache."""

import glob
import os
from contextlib import suppress
from typing import Any, Dict, Iterable, Iterator, List, Mapping, Sequence, Tuple

import apt_pkg

from pkgbatch.protocol.records import Build, Size
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.metadata.source_list import read_sources
from pkgbatch.workers.apt.solving.relations import installed_suppliers
from pkgbatch.workers.apt.solving.selection import is_same, key, version_of

_PIN = "Package: {}\nPin: version {}\nPin-Priority: 32767\n\n"  # No priority is higher.


def preferences(pins: Iterable[Tuple[str, str]], folder: str, purpose: str) -> str:
    """Writes a file that pins each key to its version above all else, and returns its path."""
    stanzas = []
    for name, version in pins:
        spellings = [version] if ":" in version else [version, f"0:{version}"]
        stanzas += [_PIN.format(name, spelling) for spelling in spellings]
    return configuration.preferences_file("".join(stanzas), folder, purpose)


def describe(cache: Any, versions: Iterable[Any]) -> List[Build]:
    """Turns apt's version objects into records, each with its source and its checksum."""
    records = apt_pkg.PackageRecords(cache)
    return [_build(version, records) for version in versions]


def closure(cache: Any, policy: Any, roots: Sequence[str]) -> List[Build]:
    """Describes these installed packages and all that they need, as apt would download them."""
    records = apt_pkg.PackageRecords(cache)
    keys = list(dict.fromkeys(roots))
    builds: Dict[str, Build] = {}
    for name in keys:
        version = cache[name].current_ver if name in cache else None
        if version is not None and name not in builds:
            needs = sorted(set(installed_suppliers(version)) - {name})
            copy = max(copies_of(version), key=policy.get_priority, default=version)
            builds[name] = _build(copy, records)._replace(needs=needs)
            keys += needs
    return list(builds.values())


def copies_of(version: Any) -> List[Any]:
    """Returns the repositories' builds of this version. apt keeps those that differ apart."""
    others = version.parent_pkg.version_list
    return [v for v in others if v.ver_str == version.ver_str and any(_sources(v))]


def _build(version: Any, records: Any) -> Build:
    build = Build(key(version.parent_pkg), version_of(version), version.arch)
    for place in _sources(version):
        file = place[0]
        where = " ".join(filter(None, (file.site, file.codename or file.archive, file.component)))
        checksum = checksum_at(place, records)
        if checksum:
            return build._replace(repository="" if _is_saved(file) else where, checksum=checksum)
    return build


def checksum_at(place: Tuple[Any, int], records: Any) -> str:
    """Returns the checksum that an index gives, and leaves `records` at that entry."""
    records.lookup(place)
    for kind in ("SHA256", "SHA512"):
        with suppress(KeyError):
            return f"{kind.lower()}:{records.hashes.find(kind).hashvalue}"
    return ""


def _is_saved(file: Any) -> bool:
    return file.filename in apt_pkg.config.value_list("APT::Sources::With")


def places_of(cache: Any, build: Build) -> Iterator[Tuple[Any, Tuple[Any, int]]]:
    """Yields each version object and place under which a repository lists the build's version."""
    for version in cache[build.key].version_list if build.key in cache else ():
        if version_of(version) == build.version:
            yield from ((version, p) for p in _sources(version) if not _is_saved(p[0]))


def is_offered_as_installed(cache: Any, build: Build) -> bool:
    """apt keeps a local build apart from a repository's, if their sizes or relations differ.

    Once the version has left the host, there is only its number to go by.
    """
    for version, _ in places_of(cache, build):
        current = version.parent_pkg.current_ver
        if current is None or version_of(current) != build.version or is_same(version, current):
            return True
    return False


def _sources(version: Any) -> Iterator[Tuple[Any, int]]:
    """Yields the places in repositories, and not in dpkg's database, that list this version."""
    return (place for place in version.file_list if place[0].index_type == "Debian Package Index")


def at_hand(cache: Any, versions: Iterable[Any]) -> Dict[str, str]:
    """Finds what a dry run can read without a download: local files, and those in apt's cache."""
    records = apt_pkg.PackageRecords(cache)
    sources = read_sources()
    archives = {}
    for version in versions:
        paths = []
        for place in version.file_list:
            records.lookup(place)
            index = sources.find_index(place[0])
            if place[0].filename in configuration.local_files():
                paths.append(place[0].filename)
            elif index and records.filename:
                scheme, _, path = index.archive_uri(records.filename).partition(":")
                if scheme in ("file", "copy"):
                    paths.append(apt_pkg.dequote_string(path))
        name = key(version.parent_pkg)
        in_cache = cached(name, version_of(version))
        if in_cache and os.path.getsize(in_cache) == version.size:
            paths.append(in_cache)
        archives[name] = next((path for path in paths if os.access(path, os.R_OK)), "")
    return archives


def sizes(cache: Any, moving: Mapping[str, Any], incoming: Sequence[Any]) -> Dict[str, Size]:
    """Counts as apt-get does before it asks whether to go on."""
    coming = {key(version.parent_pkg): version for version in incoming}
    paths = at_hand(cache, incoming)

    def size(name: str) -> Size:
        new, old = coming.get(name), moving[name].current_ver
        growth = (new.installed_size if new else 0) - (old.installed_size if old else 0)
        return Size(new.size if new and not paths[name] else 0, growth)

    return {name: size(name) for name in moving}


def cached(package: str, version: str) -> str:
    """Returns the path of this version's archive in apt's cache, or an empty string."""
    bare, _, arch = package.partition(":")
    folder = apt_pkg.config.find_dir("Dir::Cache::archives")
    endings = [arch] if arch else [apt_pkg.config["APT::Architecture"], "all"]
    for ending in endings:
        for path in glob.glob(f"{glob.escape(folder)}{bare}_*_{ending}.deb"):
            if os.path.basename(path).split("_")[1].replace("%3a", ":") == version:
                return path
    return ""
