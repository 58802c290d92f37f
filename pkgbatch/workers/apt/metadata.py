"""apt's package lists: refreshing them, and opening the cache for one batch."""

import os
import re
import shutil
import time
import zlib
from contextlib import suppress
from typing import Any, Dict, List

import apt_pkg

from pkgbatch.workers.answers import WorkerError, download_fault
from pkgbatch.workers.apt import settings
from pkgbatch.workers.protocol import Fault, Scope
from pkgbatch.workers.runtime import channel, locks, system

_OLD = 24 * 3600
_RELEASE_CHANGE = re.compile(r"E:(Repository '[^']*' changed its .*?)(?=, [EWN]:|$)")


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


def prefix_of(source: Any) -> str:
    """Of the names of its files among the lists."""
    folder = source.dist.lstrip("/") if source.dist.endswith("/") else f"dists/{source.dist}/"
    return str(apt_pkg.uri_to_filename(source.uri + folder))


def update(*, hooks: bool) -> List[str]:
    """As `apt-get update`. Returns what went wrong."""
    for hook in () if hooks else ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"):
        apt_pkg.config.clear(f"APT::Update::{hook}")
    downloads, said = Downloads("refresh"), ""
    try:
        installed_only().update(downloads, read_sources())
    except apt_pkg.Error as error:
        said = str(error)
    failures = [f"{what}: {why}" for what, why in downloads.failures.items() if why]
    changes = _RELEASE_CHANGE.findall(said)
    cure = "if that is expected, run `apt-get update --allow-releaseinfo-change`"
    failures += [f"{', '.join(changes)}; {cure}"] if changes else []
    return failures or ([f"apt: {said}"] if said else [])


class Lists:
    def __init__(self, scope: Scope, scratch: str) -> None:
        self._scope, self._scratch = scope, scratch
        self._private = os.path.join(scratch, "lists")
        if scope.dry_run and os.path.isdir(self._private):
            settings.override("Dir::State::lists", self._private)

    @property
    def _path(self) -> str:
        return str(apt_pkg.config.find_dir("Dir::State::lists"))

    def missing(self) -> List[str]:
        """The sources of which nothing is at hand. An empty one has a Release file and no more."""
        names = os.listdir(self._path) if os.path.isdir(self._path) else []
        missing = []
        for source in read_sources().list:
            indexes = [i for i in source.index_files if i.label == "Debian Package Index"]
            prefix = prefix_of(source)
            if indexes and not (
                any(index.exists for index in indexes)
                or {f"{prefix}InRelease", f"{prefix}Release"}.intersection(names)
            ):
                missing.append(f"{source.uri} {source.dist}")
        return missing

    def are_stale(self) -> bool:
        if self._scope.max_age is None:
            return False
        missing = self.missing()
        if missing and not os.path.exists(self._marker(missing)):
            return True
        # The lists carry the server's dates; the directory's is that of the last refresh.
        age = time.time() - os.stat(self._path).st_mtime if os.path.isdir(self._path) else 0
        return not 0 <= age + 1 < self._scope.max_age  # negative: the clock was set back

    def _marker(self, missing: List[str]) -> str:
        """Says that this run has tried these sources. Each try at a dead one takes apt seconds."""
        return os.path.join(self._scratch, f"tried-{zlib.crc32(repr(missing).encode())}")

    def refresh(self) -> List[Fault]:
        if self._scope.dry_run:
            os.chmod(self._scratch, 0o711)  # or apt would download as root
            settings.override("Dir::State::lists", system.private_copy(self._path, self._private))
        os.makedirs(self._path, exist_ok=True)
        lock = os.path.join(self._path, "lock")
        locks.take(lock)
        try:
            failures = update(hooks=not self._scope.dry_run)
        finally:
            locks.drop(lock)
        # Lists that are partly old count as old, so that the next run tries, and warns, again.
        os.utime(self._path, (time.time() - _OLD,) * 2 if failures else None)
        open(self._marker(self.missing()), "w").close()
        return [download_fault([], failure) for failure in failures]


def remove_lists() -> None:
    folder = apt_pkg.config.find_dir("Dir::State::lists")
    if os.path.isdir(folder):
        locks.take(os.path.join(folder, "lock"))
        for entry in os.scandir(folder):
            if entry.name != "lock" and not entry.is_dir():
                os.unlink(entry.path)


def installed_only() -> Any:
    """A cache without the repositories, which take a second to add."""
    blank = {
        "Dir::Cache::pkgcache": "",
        "Dir::Cache::srcpkgcache": "",
        "Dir::Etc::sourcelist": os.devnull,
        "Dir::Etc::sourceparts": os.devnull,
        "APT::Default-Release": "",
    }
    return _cache_under(blank)


def _cache_under(options: Dict[str, str]) -> Any:
    saved = {name: apt_pkg.config.get(name) for name in options}
    try:
        _configure(options)
        return apt_pkg.Cache(None)
    finally:
        _configure(saved)


def _configure(options: Dict[str, str]) -> None:
    for name, value in options.items():
        apt_pkg.config[name] = value


def open_cache(scope: Scope, scratch: str, local_files: List[str], *, will_commit: bool) -> Any:
    config = apt_pkg.config
    if scope.recommends is not None:
        settings.override("APT::Install-Recommends", str(scope.recommends).lower())
    if scope.from_repo:
        settings.override("APT::Default-Release", scope.from_repo)
    if scope.dry_run or not config.get("Dir::Cache::srcpkgcache"):
        _use_private_cache(scratch)
    for link in system.plain_names(local_files, scratch, ".deb").values():
        config["APT::Sources::With::"] = link
    # A cache that has to be built is not worth saving if a transaction is about to outdate it.
    in_memory = will_commit and not os.path.exists(config.find_file("Dir::Cache::pkgcache"))
    try:
        return _cache_under({"Dir::Cache::pkgcache": ""} if in_memory else {})
    except apt_pkg.Error as error:
        if not scope.from_repo or "APT::Default-Release" not in str(error):
            raise WorkerError(str(error).replace("E:", "")) from None
    # Only the wants that name the unknown release fail; a removal may share their batch.
    settings.override("APT::Default-Release", "")
    return apt_pkg.Cache(None)


def _use_private_cache(scratch: str) -> None:
    for name in ("pkgcache", "srcpkgcache"):
        own = os.path.join(scratch, f"{name}.bin")
        if not os.path.exists(own):
            with suppress(OSError):  # a copy is quicker than a rebuild; apt checks that it is valid
                shutil.copyfile(apt_pkg.config.find_file(f"Dir::Cache::{name}"), own)
        settings.override(f"Dir::Cache::{name}", own)
