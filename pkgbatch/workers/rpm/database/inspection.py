"""This module says whether the host meets a want, as far as rpm's database alone can tell."""

import fnmatch
import os
import re

from pkgbatch.protocol.names import is_pattern
from pkgbatch.workers import boot
from pkgbatch.workers.replies import (
    UNSURE,
    WorkerError,
    no_such_file,
    nothing_to_remove,
    refused,
    standing,
)
from pkgbatch.workers.rpm.database import queries
from pkgbatch.workers.rpm.database.queries import check_local_file, read_local_file, running_kernel
from pkgbatch.workers.rpm.nevra import has_arch, is_native, is_usable, key, label, split_arch

MYPY = False
if MYPY:
    from typing import List, Tuple

    from pkgbatch.protocol.records import Standing, Want
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.database.rpmdb import RpmDatabase
    from pkgbatch.workers.rpm.nevra import Rpm


def is_plain_name(target):
    # type: (str) -> bool
    """Says whether a package could be called this. A path or `perl(Foo)` could not."""
    return bool(re.match(r"[\w.+%{}~^-]+$", target))


def named_installed(want, database, backend):
    # type: (Want, RpmDatabase, Backend) -> List[Rpm]
    """Returns the installed packages that match the want's name, architecture and version."""
    name, arch = want.target, want.arch
    if name not in database.by_name:
        name, arch = split_arch(name, arch)
    names = fnmatch.filter(database.by_name, name) if is_pattern(name) else [name]
    named = [package for match in names for package in database.by_name.get(match, ())]
    fitting = [package for package in named if not arch or has_arch(package, arch)]
    return [p for p in fitting if backend.versions.admits(want.constraint, p.version)]


def removable(want, packages):
    # type: (Want, List[Rpm]) -> Tuple[List[Rpm], str]
    """Returns the packages without the running kernel if the want is a pattern, and a note."""
    running = running_kernel() if packages and is_pattern(want.target) else set()
    kernels = running.intersection(map(label, packages))
    return [p for p in packages if label(p) not in kernels], boot.kept_kernel_note(kernels)


def inspect(want, database, backend):
    # type: (Want, RpmDatabase, Backend) -> Standing
    """Returns the want's standing, which is `unsure` if only repository metadata can tell."""
    if _why_unsupported(want, backend):
        return refused("unsupported", _why_unsupported(want, backend))
    if want.kind in ("group", "upgrade", "autoremove"):
        return UNSURE
    if want.kind == "file":
        return _inspect_file(want.target, database, want.reinstall)
    name, arch = split_arch(want.target, want.arch)
    found = named_installed(want, database, backend)
    own_key = name if not arch or is_native(arch) else "%s.%s" % (name, arch)
    # Only metadata can tell whether a target that looks like a path or a version is a name.
    ambiguous = not is_plain_name(re.sub(r"[][*?!]", "x", name)) or database.has_label(want.target)
    if want.removes:
        if found:
            going, note = removable(want, found)
            return standing(not going, [key(p) for p in going] or [own_key], note=note)
        if ambiguous:
            return UNSURE
        names = database.by_name
        versions = (package.version for package in names.get(name, ()))
        note = nothing_to_remove(want, name, versions, database.providers(name), names, names.get)
        return standing(True, [own_key], note=note)
    if own_key in database.duplicates:
        return refused("interrupted", database.remedy([own_key]))
    if found and want.ensure != "latest" and not is_pattern(name):
        return _already_installed(found, own_key)
    stand_in = name not in database.by_name and database.provides_or_obsoletes(name)
    if found or ambiguous or stand_in or is_pattern(name):
        return UNSURE
    return standing(False, [own_key])


def _already_installed(packages, own_key):
    # type: (List[Rpm], str) -> Standing
    """Follows dnf, to which a bare name is installed if any architecture of it is."""
    if own_key in map(key, packages):
        return standing(True, [own_key])
    return standing(True, map(key, packages), note="it is installed only for " + packages[0].arch)


def _why_unsupported(want, backend):
    # type: (Want, Backend) -> str
    if want.kind == "name" and want.target.startswith("("):
        return "%s is a boolean dependency; name a package or a capability" % want.target
    return backend.version_locks.why_unusable if want.hold else ""


def _inspect_file(path, database, reinstall):
    # type: (str, RpmDatabase, bool) -> Standing
    """Counts a local .rpm as met if its version, or under `reinstall` its build, is installed."""
    if not os.path.isfile(path):
        return no_such_file(path)
    try:
        package = read_local_file(path)
        met = package.version in database[key(package)].versions
        if met and reinstall:
            met = queries.has_build(key(package), queries.identify(path))
        if not met:
            check_local_file(path)
    except WorkerError as error:
        return refused("error", "cannot use %s: %s" % (path, error))
    if not is_usable(package.arch):
        return refused("unsupported", "cannot use %s: it is for %s" % (path, package.arch))
    return standing(met, [key(package)], package.version)
