"""This module opens apt's package cache, with the options and the local files of one batch."""

import os
import shutil
from contextlib import suppress
from typing import Any, List

import apt_pkg

from pkgbatch.protocol.records import Scope
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.runtime import system


def installed_only() -> Any:
    """Opens a cache without the repositories, which take a second to add."""
    blank = {
        "Dir::Cache::pkgcache": "",
        "Dir::Cache::srcpkgcache": "",
        "Dir::Etc::sourcelist": os.devnull,
        "Dir::Etc::sourceparts": os.devnull,
        "APT::Default-Release": "",
    }
    with configuration.temporarily(blank):
        return apt_pkg.Cache(None)


def open_cache(
    scope: Scope, scratch: str, local_files: List[str], *, will_commit: bool, lacks_lists: bool
) -> Any:
    """Opens the cache, and drops a default release that apt does not know, where it may."""
    config = apt_pkg.config
    if scope.recommends is not None:
        configuration.override("APT::Install-Recommends", str(scope.recommends).lower())
    if scope.from_repo:
        configuration.override("APT::Default-Release", scope.from_repo)
    if scope.offline:  # A cache without the sources must not take the place of the host's.
        own = config.get("Dir::Cache::pkgcache")
        for name in ("pkgcache", "srcpkgcache"):
            configuration.override(f"Dir::Cache::{name}", "")
        config["Dir::Cache::pkgcache"] = own  # The commit must still delete the outdated one.
    elif scope.dry_run or not config.get("Dir::Cache::srcpkgcache"):
        use_private_cache(scratch)
    for link in system.safe_links(local_files, scratch, ".deb").values():
        config["APT::Sources::With::"] = link
    # A cache that has to be built is not worth saving if a transaction is about to outdate it.
    in_memory = will_commit and not os.path.exists(config.find_file("Dir::Cache::pkgcache"))
    in_memory |= scope.offline
    try:
        with configuration.temporarily({"Dir::Cache::pkgcache": ""} if in_memory else {}):
            return apt_pkg.Cache(None)
    except apt_pkg.Error as error:
        if not (scope.from_repo or lacks_lists) or "APT::Default-Release" not in str(error):
            raise WorkerError(str(error).replace("E:", "")) from None
    # Only the wants that name the unknown release fail; a removal may share their batch. If lists
    # are missing, the engine fetches them or fails the states that depend on them.
    configuration.override("APT::Default-Release", "")
    return apt_pkg.Cache(None)


def use_private_cache(scratch: str) -> None:
    """Keeps apt's binary caches in the run's own folder."""
    for name in ("pkgcache", "srcpkgcache"):
        own = os.path.join(scratch, f"{name}.bin")
        hosts = apt_pkg.config.find_file(f"Dir::Cache::{name}")
        if os.path.isfile(hosts) and not os.path.lexists(own):
            # apt checks that it is valid, and otherwise puts a new file in the link's place.
            os.symlink(hosts, own)
        configuration.override(f"Dir::Cache::{name}", own)
