"""Exact builds: preferring them to others, describing them, and finding them in the cache."""

from __future__ import absolute_import

import os

from pkgbatch.workers.protocol import Build
from pkgbatch.workers.rpm.package import key, label, split_arch
from pkgbatch.workers.rpm.queries import read_local_file

MYPY = False
if MYPY:
    from typing import Dict, List, Sequence, Set, Tuple

    from pkgbatch.workers.rpm.backend import Backend, Catalogue
    from pkgbatch.workers.rpm.package import Rpm


def prefer(catalogue, pins):
    # type: (Catalogue, Sequence[Tuple[str, str]]) -> None
    """Where a pinned version can be had, the repositories' others are hidden."""
    versions = {}  # type: Dict[str, Set[str]]
    for name, version in pins:
        versions.setdefault(name, set()).add(version)
    catalogue.expect([split_arch(name, None)[0] for name in versions])
    others = []  # type: List[Rpm]
    for name, pinned in versions.items():
        packages = catalogue.with_key(name)
        if any(package.version in pinned for package in packages):
            others += [p for p in packages if not p.installed and p.version not in pinned]
    catalogue.hide(others)


def describe(backend, package):
    # type: (Backend, Rpm) -> Build
    build = Build(key(package), package.version, package.arch)
    checksum = "" if package.installed else backend.checksum(package)
    return build._replace(repository=package.repo, checksum=checksum) if checksum else build


def closure(backend, catalogue, roots):
    # type: (Backend, Catalogue, Sequence[str]) -> List[Build]
    """Of these installed packages, and all that they need."""
    installed = [p for p in catalogue.installed() if p.name != "gpg-pubkey"]
    builds, seen, level = [], set(roots), set(roots)  # type: List[Build], Set[str], Set[str]
    while level:
        packages = [package for package in installed if key(package) in level]
        catalogue.expect([package.name for package in packages])
        hard, weak = (catalogue.related(r, packages, installed) for r in ("requires", "recommends"))
        level = set()
        for package, required, recommended in zip(packages, hard, weak):
            needs = set(map(key, required + recommended)) - {key(package)}
            same = [p for p in catalogue.named(package.name) if label(p) == label(package)]
            offered = next((p for p in same if not p.installed), package)
            builds.append(describe(backend, offered)._replace(needs=sorted(needs)))
            level |= needs - seen
            seen |= needs
    return builds


def cached(backend, name, version):
    # type: (Backend, str, str) -> str
    start = "%s-%s." % (split_arch(name, None)[0], version.rpartition(":")[2])
    for folder, _, files in os.walk(backend.cache_folder()):
        for path in (os.path.join(folder, file) for file in files if file.startswith(start)):
            package = read_local_file(path)
            if (key(package), package.version) == (name, version):
                return path
    return ""
