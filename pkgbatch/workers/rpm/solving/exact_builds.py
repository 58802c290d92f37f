"""This module prefers a lock file's exact builds, describes builds, and finds their files."""

import os
import re

from pkgbatch.protocol.records import Build, Size
from pkgbatch.workers.rpm.database.queries import read_local_file
from pkgbatch.workers.rpm.nevra import is_native, key, split_arch

MYPY = False
if MYPY:
    from typing import Dict, List, Optional, Sequence, Set, Tuple

    from pkgbatch.protocol.records import Scope
    from pkgbatch.workers.rpm.backend import Backend, Moves
    from pkgbatch.workers.rpm.catalogue import Catalogue
    from pkgbatch.workers.rpm.nevra import Rpm

_LABEL = re.compile(r"(?:\d+:)?([\w.+-]+)-(?:\d+:)?\w[\w.+~^]*-[\w.+~^]+\.(\w+)")
_REQUIREMENT = re.compile(r"requires ([^\s,]+)")


def prefer(backend, catalogue, scope):
    # type: (Backend, Catalogue, Scope) -> None
    """Hides the repositories' other builds, wherever a pinned version or file can be had."""
    versions = {}  # type: Dict[str, Set[str]]
    for name, version in scope.pins:
        versions.setdefault(name, set()).add(version)
    catalogue.preload([split_arch(name, None)[0] for name in versions])
    checksums = set(scope.checksums)
    saved = {(archive.build.key, archive.build.version) for archive in scope.saved}
    others = []  # type: List[Rpm]
    for name, pinned in versions.items():
        packages = catalogue.with_key(name)
        # Only a repository's package has a checksum. A local file is the state's own choice.
        offered = [p for p in packages if not p.installed and backend.checksum(p)]
        if any(package.version in pinned for package in packages):
            # The installed version is no rival, and an undo may want to know that it is on offer.
            harmless = pinned.union(package.version for package in packages if package.installed)
            others += [package for package in offered if package.version not in harmless]
        others += [package for package in offered if (name, package.version) in saved]
        for version in pinned:
            copies = [package for package in offered if package.version == version]
            unlike = [p for p in copies if backend.checksum(p) not in checksums]
            if len(unlike) < len(copies):
                others += [package for package in unlike if package.repo != scope.from_repo]
    catalogue.hide(others)


def named_in(message, catalogue):
    # type: (str, Catalogue) -> List[str]
    """Returns the packages that the solver's message names, or that provide what it requires."""
    keys = set()  # type: Set[str]
    for name, arch in _LABEL.findall(message):
        keys.add(name if is_native(arch) else "%s.%s" % (name, arch))
    for capability in _REQUIREMENT.findall(message):
        keys.update(map(key, catalogue.providing(capability)))
    return sorted(keys)


def describe(backend, package):
    # type: (Backend, Rpm) -> Build
    build = Build(key(package), package.version, package.arch)
    checksum = "" if package.installed else backend.checksum(package)
    return build._replace(repository=package.repo, checksum=checksum) if checksum else build


def copies_of(backend, catalogue, builds):
    # type: (Backend, Catalogue, Sequence[Build]) -> Dict[Build, Rpm]
    """Maps each build that a repository has to the copy that the manager would take."""
    offered = {}  # type: Dict[Tuple[str, str], List[Rpm]]
    for package in catalogue.every_build([split_arch(build.key, None)[0] for build in builds]):
        if not package.installed and package.arch != "src" and backend.checksum(package):
            offered.setdefault((key(package), package.version), []).append(package)
    copies = {}
    for build in builds:
        own = offered.get((build.key, build.version), [])
        fitting = [p for p in own if build.checksum in ("", backend.checksum(p))]
        if fitting:
            copies[build] = min(fitting, key=backend.rank)
    return copies


def closure(backend, catalogue, roots, from_repo):
    # type: (Backend, Catalogue, Sequence[str], Optional[str]) -> List[Build]
    """Describes these installed packages and all that they need, as dnf would download them."""

    installed = [p for p in catalogue.installed() if p.name != "gpg-pubkey"]
    builds, seen, level = [], set(roots), set(roots)  # type: List[Build], Set[str], Set[str]
    while level:
        packages = [package for package in installed if key(package) in level]
        catalogue.preload([package.name for package in packages])
        hard, weak = (catalogue.related(r, packages, installed) for r in ("requires", "recommends"))
        level = set()
        for package, required, recommended in zip(packages, hard, weak):
            needs = set(map(key, required + recommended)) - {key(package)}
            named = [p for p in catalogue.named(package.name) if not p.installed]
            copies = [p for p in named if p.version == package.version and p.arch == package.arch]
            copies.sort(key=lambda copy: (copy.repo != from_repo, backend.rank(copy)))
            offered = copies[0] if copies else package
            builds.append(describe(backend, offered)._replace(needs=sorted(needs)))
            level |= needs - seen
            seen |= needs
    return builds


def sizes(backend, moves):
    # type: (Backend, Moves) -> Dict[str, Size]
    """Counts what comes, less what goes. Several builds, such as kernels, may have one key."""
    totals = {key(package): Size(0, 0) for package in moves.incoming + moves.outgoing}
    for package in moves.incoming:
        download, disk = totals[key(package)]
        download += 0 if _in_place(backend, package) else backend.size(package)
        totals[key(package)] = Size(download, disk + backend.installed_size(package))
    for package in moves.outgoing:
        download, disk = totals[key(package)]
        totals[key(package)] = Size(download, disk - backend.installed_size(package))
    return totals


def at_hand(backend, package):
    # type: (Backend, Rpm) -> str
    """Returns the package's file if a dry run can read it without a download, or else ""."""
    return _in_place(backend, package) or cached(backend, key(package), package.version)


def _in_place(backend, package):
    # type: (Backend, Rpm) -> str
    """Returns the file that the manager would use without a download, or an empty string."""
    if os.path.exists(backend.path(package)):  # A local file has no repository to ask.
        return backend.path(package)
    local = (url[len("file:") :] for url in backend.locations(package) if url.startswith("file:"))
    return next((path for path in local if os.path.exists(path)), "")


def cached(backend, name, version):
    # type: (Backend, str, str) -> str
    """Returns the path of this version's file in the manager's cache, or an empty string."""
    start = "%s-%s." % (split_arch(name, None)[0], version.rpartition(":")[2])
    for folder, _, files in os.walk(backend.cache_folder):
        for path in (os.path.join(folder, file) for file in files if file.startswith(start)):
            package = read_local_file(path)
            if (key(package), package.version) == (name, version):
                return path
    return ""
