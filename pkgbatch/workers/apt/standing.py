"""How a want stands by dpkg's database alone."""

from typing import Optional, Tuple

import apt_pkg

from ..records import REMOVALS, Standing, Want, WorkerError, refused, standing, unsure
from ..versions import Versions
from .database import Database, is_whole, key_of, read_local_file

# The fixed epoch and revision keep a dash or a colon in a part from being read as a separator.
VERSIONS = Versions(lambda a, b: apt_pkg.version_compare(f"0:{a}-0", f"0:{b}-0"))


def name_and_arch(want: Want) -> Tuple[str, Optional[str]]:
    name, _, arch = want.target.partition(":")
    return name, want.arch or arch or None


def inspect(want: Want, database: Database) -> Standing:
    if want.kind == "group":
        return refused(f"apt has no package groups, so it cannot install {want.target}")
    if want.kind == "file":
        return _inspect_file(want.target, database)
    name, arch = name_and_arch(want)
    key = key_of(name, arch)
    relatives = database.keys_by_name.get(name, [])
    if want.ensure in REMOVALS:
        gone = ("absent",) if want.ensure == "purged" else ("absent", "residue")
        doomed = [
            other
            for other in ([key] if arch else relatives)
            if database[other].condition not in gone
            and VERSIONS.admits(want.constraint, database[other].versions[0])
        ]
        return standing(not doomed, doomed or [key])
    if database[key].condition == "installed":
        met = VERSIONS.admits(want.constraint, database[key].versions[0])
        return unsure() if met and want.ensure == "latest" else standing(met, [key])
    # Only the metadata can tell whether a real or a native package of this name exists.
    stand_ins = database.providers(name) + ([] if arch else relatives)
    if any(database[other].condition == "installed" for other in stand_ins):
        return unsure()
    return standing(False, [key])


def _inspect_file(path: str, database: Database) -> Standing:
    try:
        key, version = read_local_file(path)
    except WorkerError as error:
        return refused(f"cannot use {path}: {error}")
    met = database[key][:2] == ((version,), "installed")
    if not met and not is_whole(path):
        return refused(f"cannot use {path}: the archive is corrupt")
    return standing(met, [key], version)
