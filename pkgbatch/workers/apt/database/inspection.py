"""This module says whether the host meets a want, as far as dpkg's database alone can tell."""

import fnmatch
import os
import re
from typing import Iterable, List, Optional, Tuple

import apt_pkg

from pkgbatch.protocol.names import is_pattern
from pkgbatch.protocol.records import Entry, Standing, Want
from pkgbatch.workers import boot
from pkgbatch.workers.apt.database.dpkg import DpkgDatabase, key_of, read_local_file
from pkgbatch.workers.replies import (
    UNSURE,
    WorkerError,
    no_such_file,
    nothing_to_remove,
    refused,
    standing,
)
from pkgbatch.workers.runtime import system
from pkgbatch.workers.versions import VersionOrder

# The fixed epoch and revision keep a dash or a colon in a part from being read as a separator.
VERSIONS = VersionOrder(lambda a, b: apt_pkg.version_compare(f"0:{a}-0", f"0:{b}-0"))

_RELEASE = re.compile(r"([^/]+)/([^/]+)")
_SEARCH = re.compile(r"^[?~^]|[$^]$|[|\\]")


def name_and_arch(want: Want) -> Tuple[str, Optional[str]]:
    name, _, arch = want.target.partition(":")
    return name, want.arch or arch or None


def inspect(want: Want, database: DpkgDatabase) -> Standing:
    """Returns the want's standing, which is `unsure` if only repository metadata can tell."""
    if want.kind in ("upgrade", "autoremove"):
        return UNSURE
    if want.kind == "file":
        return _inspect_file(want.target, database, want.reinstall)
    if _why_unsupported(want):
        return refused("unsupported", _why_unsupported(want))
    name, arch = name_and_arch(want)
    key = key_of(name, arch)
    if want.removes:
        present = _to_remove(want, name, arch, database)
        if not present:
            return standing(True, [key], note=_note_on_absence(want, name, database))
        running = database.running_kernel() if is_pattern(name) else set()
        kernels = running.intersection(present)
        going = [other for other in present if other not in kernels]
        return standing(not going, going or [key], note=boot.kept_kernel_note(kernels))
    if database[key].condition == "installed":
        met = VERSIONS.admits(want.constraint, database[key].versions[0])
        return UNSURE if met and want.ensure == "latest" else standing(met, [key])
    # Only the metadata can tell whether a real or a native package of this name exists.
    stand_ins = database.providers(name) + ([] if arch else database.keys_by_name.get(name, []))
    if is_pattern(name) or any(database[other].condition == "installed" for other in stand_ins):
        return UNSURE
    return standing(False, [key])


def _why_unsupported(want: Want) -> str:
    if want.kind == "group":
        return f"apt has no package groups, such as {want.target}; name a metapackage"
    release = _RELEASE.fullmatch(want.target)
    if release:
        return f"for {want.target}, write the name {release[1]} and `from_repo: {release[2]}`"
    if _SEARCH.search(want.target):
        return f"{want.target} is a search or a task; write names, or a pattern with *"
    return ""


def _to_remove(want: Want, name: str, arch: Optional[str], database: DpkgDatabase) -> List[str]:
    """Returns the packages that the want matches and that are not yet removed or purged."""
    gone = ("absent",) if want.ensure == "purged" else ("absent", "residue")
    names = fnmatch.filter(database.keys_by_name, name) if is_pattern(name) else [name]
    keys: List[str] = []
    for match in names:
        keys += [key_of(match, arch)] if arch else database.keys_by_name.get(match, [])
    present = [key for key in keys if database[key].condition not in gone]
    return [key for key in present if VERSIONS.admits(want.constraint, database[key].versions[0])]


def _note_on_absence(want: Want, name: str, database: DpkgDatabase) -> str:
    def versions(own: str) -> List[str]:
        entries = (database[key] for key in database.keys_by_name.get(own, ()))
        return [entry.versions[0] for entry in entries if entry.present]

    providers = (key for key in database.providers(name) if database[key].present)
    return nothing_to_remove(want, name, versions(name), providers, database.keys_by_name, versions)


def _inspect_file(path: str, database: DpkgDatabase, reinstall: bool) -> Standing:
    """Counts a local .deb as met if its version, or under `reinstall` its build, is installed."""
    if not os.path.isfile(path):
        return no_such_file(path)
    try:
        key, version = read_local_file(path)
    except WorkerError as error:
        return refused("error", f"cannot use {path}: {error}")
    met = database[key].same_as(Entry((version,), "installed"))
    if met and reinstall:
        from pkgbatch.workers.apt.database import build_identity

        met = build_identity.is_installed(key, build_identity.identify(path))
    if not met and not system.succeeds(["dpkg-deb", "--fsys-tarfile", path]):
        return refused("error", f"cannot use {path}: the archive is corrupt")
    return standing(met, [key], version)
