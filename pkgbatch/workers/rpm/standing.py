"""How a want stands by the rpm database alone."""

from __future__ import absolute_import

from ..records import REMOVALS, WorkerError, refused, standing, unsure
from .package import has_arch, is_native, is_usable, key, split_arch
from .queries import check_local_file, read_local_file

MYPY = False
if MYPY:
    from typing import List

    from ..records import Standing, Want
    from .backend import Backend
    from .database import Database
    from .package import Rpm


def matching_installed(want, database, backend):
    # type: (Want, Database, Backend) -> List[Rpm]
    name, arch = split_arch(want.target, want.arch)
    return [
        package
        for package in database.by_name.get(name, ())
        if (not arch or has_arch(package, arch))
        and backend.versions.admits(want.constraint, package.version)
    ]


def inspect(want, database, backend):
    # type: (Want, Database, Backend) -> Standing
    if want.hold and backend.why_no_holds():
        return refused(backend.why_no_holds())
    if want.kind == "group":
        return unsure()
    if want.kind == "file":
        return _inspect_file(want.target, database)
    name, arch = split_arch(want.target, want.arch)
    found = matching_installed(want, database, backend)
    own_key = name if not arch or is_native(arch) else "%s.%s" % (name, arch)
    if want.ensure in REMOVALS:
        return standing(not found, [key(package) for package in found] or [own_key])
    if own_key in database.duplicates:
        return refused(database.remedy([own_key]))
    if own_key in map(key, found):
        return unsure() if want.ensure == "latest" else standing(True, [own_key])
    # Only the metadata can tell whether a real or a native package of this name exists.
    if (
        found
        or name.startswith("/")
        or (name not in database.by_name and database.answers_to(name))
    ):
        return unsure()
    return standing(False, [own_key])


def _inspect_file(path, database):
    # type: (str, Database) -> Standing
    try:
        package = read_local_file(path)
        met = package.version in database[key(package)].versions
        if not met:
            check_local_file(path)
        if not is_usable(package.arch):
            raise WorkerError("it is for " + package.arch)
    except WorkerError as error:
        return refused("cannot use %s: %s" % (path, error))
    return standing(met, [key(package)], package.version)
