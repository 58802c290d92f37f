"""Decides what the stand-in's repositories hold, and fills the gaps in the public metadata.

BaseOS is public in full as of February 2022, but only with names, versions and files as of January
2025. So each update inherits the relations of its build of 2022. AppStream is that of January 2025,
and its requirements of what BaseOS gained in between are dropped.
"""

from __future__ import annotations

import lzma
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import yaml

from containers.stream9.metadata import (
    Package,
    Relation,
    Sense,
    Source,
    Version,
    read_filelists,
    read_primary,
    sources,
)

_BUILDS_KEPT = 2
_MANY_FILES = 100


class Distribution(NamedTuple):
    released: Sequence[Package]
    """BaseOS of 2022."""
    updates: Sequence[Package]
    """BaseOS of 2025."""
    appstream: Sequence[Package]


def compose() -> Distribution:
    files = {p.key: _notable(p.files) for p in read_filelists(Source.BASEOS_2022_FILES)}
    released = [
        replace(package, files=[*package.files, *files[package.key]])
        for package in read_primary(Source.BASEOS_2022_PRIMARY)
    ]
    parts = (released, list(_updates(released)), _appstream())
    offer = _Offer(chain(*parts))
    return Distribution(*([offer.satisfiable(package) for package in part] for part in parts))


def modules(default_streams: Mapping[str, str] | None = None) -> str:
    """Returns the modules' metadata. It names default profiles, but no default stream."""
    text = lzma.decompress(sources()[Source.APPSTREAM_MODULES].read_bytes()).decode()
    for module, stream in (default_streams or {}).items():
        line = f"\n  module: {module}\n"
        text = text.replace(line, f'{line}  stream: "{stream}"\n')
    return text


def newest(packages: Iterable[Package], count: int = 1) -> list[Package]:
    builds = defaultdict(list)
    for package in sorted(packages, key=lambda package: package.version.rank()):
        builds[package.key].append(package)
    return [package for each in builds.values() for package in each[-count:]]


def _notable(files: Sequence[str]) -> list[str]:
    """Nobody asks for one of a kernel's thousands of files, and they would slow every test."""
    if len(files) > _MANY_FILES:
        return [file for file in files if re.search("^/etc/|bin/", file)]
    return [file for file in files if "/.build-id/" not in file]


def _appstream() -> list[Package]:
    # This loader reads every value as text, so the stream 1.20 does not become 1.2.
    documents = [document["data"] for document in yaml.load_all(modules(), yaml.BaseLoader)]
    labels = {
        nevra: "{name}:{stream}:{version}:{context}".format_map(data)
        for data in documents
        for nevra in data.get("artifacts", {}).get("rpms", ())
    }
    packages = list(read_primary(Source.APPSTREAM_PRIMARY))
    modular = [replace(p, module=labels[p.nevra]) for p in packages if p.nevra in labels]
    return modular + newest((p for p in packages if p.nevra not in labels), _BUILDS_KEPT)


def _updates(released: Sequence[Package]) -> Iterator[Package]:
    ancestors = {package.key: package for package in released}
    updates = newest(read_filelists(Source.BASEOS_FILES), _BUILDS_KEPT)
    # The packages of one build share a release but not always a version, as lvm2's show.
    moves: dict[tuple[str, str], dict[Version, Version]] = defaultdict(dict)
    for update in updates:
        if old := ancestors.get(update.key):
            moves[old.source, update.version.release][old.version] = update.version
    for update in updates:
        old = ancestors.get(update.key)
        if old is None:
            yield _newcomer(update)
        elif old.version == update.version:
            yield old
        else:
            siblings = moves[old.source, update.version.release]
            yield _heir(update, old, {**siblings, old.version: update.version})


def _newcomer(package: Package) -> Package:
    suffixes = {"x86_64": ["", "(x86-64)"], "i686": ["", "(x86-32)"]}.get(package.arch, [""])
    provides = [Relation(package.name + suffix, Sense.EQ, package.version) for suffix in suffixes]
    if re.match("kernel.*-modules", package.name):
        provides.append(Relation("installonlypkg(kernel-module)"))
    relations = {"provides": provides}
    return replace(package, files=_notable(package.files), relations=relations, source=package.name)


def _heir(update: Package, old: Package, moves: Mapping[Version, Version]) -> Package:
    relations = {
        kind: [_moved(relation, moves) for relation in each] for kind, each in old.relations.items()
    }
    # Others still require a command by the path that it had in 2022.
    files = [*_notable(update.files), *(file for file in old.files if "bin/" in file)]
    return replace(update, files=files, relations=relations, source=old.source)


def _moved(relation: Relation, moves: Mapping[Version, Version]) -> Relation:
    """Where a relation names an old build exactly, returns one that names the new build."""
    name, sense, (epoch, version, release) = relation
    for old, new in moves.items():
        if f"= {old}" in name:  # A boolean dependency has its versions in its name.
            return Relation(name.replace(f"= {old}", f"= {new}"))
        same_build = version == old.version and (not release or release.startswith(old.release))
        if sense == Sense.EQ and same_build:
            epoch = new.epoch if epoch == old.epoch else epoch
            release = release.replace(old.release, new.release, 1)
            return Relation(name, sense, Version(epoch, new.version, release))
    return relation


class _Offer:
    """All that some package provides."""

    def __init__(self, packages: Iterable[Package]) -> None:
        self._versions: dict[str, set[Version]] = defaultdict(set)
        for package in packages:
            for provided in chain(package.relations["provides"], map(Relation, package.files)):
                self._versions[provided.name].add(provided.version)

    def satisfiable(self, package: Package) -> Package:
        """Returns the package without the requirements that nothing meets."""
        requires = list(filter(self._meets, package.relations.get("requires", ())))
        return replace(package, relations={**package.relations, "requires": requires})

    def _meets(self, requirement: Relation) -> bool:
        offered = self._versions.get(requirement.name, ())
        return requirement.name.startswith("(") or any(_fits(v, requirement) for v in offered)


def _fits(offered: Version, requirement: Relation) -> bool:
    wanted = requirement.version
    if not (offered.version and wanted.version):
        return True
    parts = 3 if offered.release and wanted.release else 2
    ours, theirs = offered.rank()[:parts], wanted.rank()[:parts]
    found = Sense.EQ if ours == theirs else Sense.GT if ours > theirs else Sense.LT
    return found in requirement.sense
