"""apt's package lists: refreshing them, and opening the cache for one batch."""

import os
import pwd
import shutil
import time
from contextlib import suppress
from typing import Any, Dict, List

import apt_pkg

from .. import channel, locks, system
from ..records import Fault, Scope, WorkerError, download_fault


class Downloads:
    """The callbacks of `apt_pkg.Acquire`."""

    current_bytes = total_bytes = 0

    def __init__(self, phase: str) -> None:
        self.failures: Dict[str, str] = {}
        self._phase = phase
        self._current = ""

    def fetch(self, item: Any) -> None:
        self._current = item.shortdesc

    def fail(self, item: Any) -> None:
        if item.owner.status not in (item.owner.STAT_IDLE, item.owner.STAT_DONE):
            self.failures[item.description] = item.owner.error_text

    def pulse(self, _owner: Any) -> bool:
        channel.progress(self._phase, self._current, self.current_bytes / (self.total_bytes or 1))
        return True

    def media_change(self, _medium: str, _drive: str) -> bool:
        return False

    def _ignore(self, *_details: Any) -> None:
        """apt calls each of these without looking whether it exists."""

    start = stop = done = ims_hit = _ignore


def read_sources() -> Any:
    sources = apt_pkg.SourceList()
    sources.read_main_list()
    return sources


def lend_to_sandbox(directory: str) -> None:
    """apt downloads as an unprivileged user only into a directory that this user can reach."""
    with suppress(KeyError, PermissionError):
        os.chown(
            directory, pwd.getpwnam(apt_pkg.config.get("APT::Sandbox::User", "_apt")).pw_uid, -1
        )


class Lists:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._private = os.path.join(scope.downloads, "lists")
        if os.path.isdir(self._private):
            apt_pkg.config["Dir::State::lists"] = self._private

    @property
    def _path(self) -> str:
        return str(apt_pkg.config.find_dir("Dir::State::lists"))

    def are_stale(self) -> bool:
        if self._scope.max_age is None:
            return False
        if not os.path.isdir(self._path) or not any(
            "_Packages" in n for n in os.listdir(self._path)
        ):
            return True
        # The lists carry the server's dates; the directory's is that of the last refresh.
        return bool(time.time() - os.stat(self._path).st_mtime >= self._scope.max_age)

    def refresh(self) -> List[Fault]:
        if self._scope.dry_run:
            lend_to_sandbox(self._scope.downloads)
            apt_pkg.config["Dir::State::lists"] = system.private_copy(self._path, self._private)
            for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"):
                apt_pkg.config.clear(f"APT::Update::{hook}")
        os.makedirs(self._path, exist_ok=True)
        lock = os.path.join(self._path, "lock")
        locks.take(lock)
        downloads = Downloads("refresh")
        try:
            _empty_cache().update(downloads, read_sources())
        except apt_pkg.Error as error:
            if not downloads.failures:
                return [download_fault([], str(error))]
        finally:
            locks.drop(lock)
        if not downloads.failures:
            os.utime(self._path)
        return [download_fault([], f"{what}: {why}") for what, why in downloads.failures.items()]


def _empty_cache() -> Any:
    """`update` is a method of the cache, and a real one takes a second to build."""
    blank = {
        "Dir::Cache::pkgcache": "",
        "Dir::Cache::srcpkgcache": "",
        "Dir::Etc::sourcelist": os.devnull,
        "Dir::Etc::sourceparts": os.devnull,
        "APT::Default-Release": "",
    }
    saved = {name: apt_pkg.config.get(name) for name in blank}
    try:
        _configure(blank)
        return apt_pkg.Cache(None)
    finally:
        _configure(saved)


def _configure(options: Dict[str, str]) -> None:
    for name, value in options.items():
        apt_pkg.config[name] = value


def open_cache(scope: Scope, local_files: List[str]) -> Any:
    config = apt_pkg.config
    if scope.recommends is not None:
        config["APT::Install-Recommends"] = str(scope.recommends).lower()
    if scope.from_repo:
        config["APT::Default-Release"] = scope.from_repo
    if scope.dry_run or not config.get("Dir::Cache::srcpkgcache"):
        _use_private_cache(scope.scratch)
    for link in system.plain_names(local_files, scope.scratch, ".deb").values():
        config["APT::Sources::With::"] = link
    try:
        return apt_pkg.Cache(None)
    except apt_pkg.Error as error:
        if not scope.from_repo or "APT::Default-Release" not in str(error):
            raise WorkerError(str(error).replace("E:", "")) from None
    # Only the wants that name the unknown release fail; a removal may share their batch.
    config.clear("APT::Default-Release")
    return apt_pkg.Cache(None)


def _use_private_cache(scratch: str) -> None:
    for name in ("pkgcache", "srcpkgcache"):
        own = os.path.join(scratch, f"{name}.bin")
        if not os.path.exists(own):
            with suppress(OSError):  # a copy is quicker than a rebuild; apt checks that it is valid
                shutil.copyfile(apt_pkg.config.find_file(f"Dir::Cache::{name}"), own)
        apt_pkg.config[f"Dir::Cache::{name}"] = own
