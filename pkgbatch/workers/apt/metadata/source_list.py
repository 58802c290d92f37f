"""apt's sources and package lists: updating them, and opening the cache for one batch."""

import os
import re
import shutil
from contextlib import suppress
from typing import Any, Dict, List, Tuple

import apt_pkg

from pkgbatch.protocol.records import Scope
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.runtime import channel, file_locks, system

_ERROR = re.compile(r"(?:^|, )E:(.*?)(?=, [EWN]:|$)", re.DOTALL)
_SUMMARIES = ("Failed to fetch", "Some index files failed")


class Downloads:
    """The callbacks of `apt_pkg.Acquire`."""

    current_bytes = total_bytes = 0

    def __init__(self, phase: str) -> None:
        self.failures: Dict[str, Tuple[str, str]] = {}
        """Maps the name of each file that failed to its description and the cause."""
        self._phase = phase
        self._current = ""

    def fetch(self, item: Any) -> None:
        self._current = item.shortdesc

    def fail(self, item: Any) -> None:
        if item.owner.status not in (item.owner.STAT_IDLE, item.owner.STAT_DONE):
            name = os.path.basename(item.owner.destfile)
            self.failures[name] = item.description, item.owner.error_text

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


def address_of(source: Any) -> str:
    """As apt's messages have it, without a password."""
    return re.sub(r"//[^/]*@", "//", source.uri).rstrip("/")


def name_of(source: Any) -> str:
    return f"{address_of(source)} {source.dist}"


def owner_of(file: str, sources: Any) -> str:
    """The name of the source that a file among the lists belongs to."""
    owners = [source for source in sources.list if file.startswith(prefix_of(source))]
    return name_of(max(owners, key=lambda source: len(prefix_of(source)))) if owners else ""


def wrong_component(source: Any, release: str) -> str:
    """Names a component that the Release file lacks, if there is one. apt only warns of it."""
    if source.dist.endswith("/"):
        return ""
    with open(release, encoding="utf-8", errors="replace") as stream:
        text = stream.read()
    declared = re.search(r"^Components:(.*)", text, re.MULTILINE)
    offered = [name.rpartition("/")[2] for name in declared.group(1).split()] if declared else []
    for index in source.index_files:
        asked = re.search(rf" {re.escape(source.dist)}/(\S+) ", index.describe)
        if not offered or not asked or f" {asked.group(1)}/" in text:
            continue
        if asked.group(1).rpartition("/")[2] not in offered:
            return f"it has no component {asked.group(1)}; it has {', '.join(offered)}"
    return ""


def update(*, hooks: bool) -> Dict[str, str]:
    """As `apt-get update`. Maps what went wrong to the name of its source, or to ""."""
    for hook in () if hooks else ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"):
        apt_pkg.config.clear(f"APT::Update::{hook}")
    downloads, sources, said = Downloads("refresh"), read_sources(), ""
    try:
        installed_only().update(downloads, sources)
    except apt_pkg.Error as error:
        said = str(error)
    failures = {
        f"{what}: {why}": owner_of(file, sources)
        for file, (what, why) in downloads.failures.items()
        if why
    }
    # An expired or a changed Release file downloads well, and only the exception tells of it.
    for message in _ERROR.findall(said):
        owner = _subject_of(message, sources)
        if not message.startswith(_SUMMARIES) and not (owner and owner in failures.values()):
            failures[_with_cure(message)] = owner
    return failures or ({f"apt: {said}": ""} if said else {})


def _subject_of(message: str, sources: Any) -> str:
    quoted = (name_of(source) for source in sources.list if f"'{name_of(source)} " in message)
    urls = re.findall(r"\S+:/\S+", message)
    return next(quoted, "") or owner_of(apt_pkg.uri_to_filename("".join(urls[:1])), sources)


def _with_cure(message: str) -> str:
    if " changed its " not in message:
        return message
    return f"{message}; if that is expected, run `apt-get update --allow-releaseinfo-change`"


def remove_lists() -> None:
    folder = apt_pkg.config.find_dir("Dir::State::lists")
    if os.path.isdir(folder):
        file_locks.take(os.path.join(folder, "lock"))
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


def open_cache(
    scope: Scope, scratch: str, local_files: List[str], *, will_commit: bool, lacks_lists: bool
) -> Any:
    config = apt_pkg.config
    if scope.recommends is not None:
        configuration.override("APT::Install-Recommends", str(scope.recommends).lower())
    if scope.from_repo:
        configuration.override("APT::Default-Release", scope.from_repo)
    if scope.dry_run or not config.get("Dir::Cache::srcpkgcache"):
        _use_private_cache(scratch)
    for link in system.plain_names(local_files, scratch, ".deb").values():
        config["APT::Sources::With::"] = link
    # A cache that has to be built is not worth saving if a transaction is about to outdate it.
    in_memory = will_commit and not os.path.exists(config.find_file("Dir::Cache::pkgcache"))
    try:
        return _cache_under({"Dir::Cache::pkgcache": ""} if in_memory else {})
    except apt_pkg.Error as error:
        if not (scope.from_repo or lacks_lists) or "APT::Default-Release" not in str(error):
            raise WorkerError(str(error).replace("E:", "")) from None
    # Only the wants that name the unknown release fail; a removal may share their batch. If lists
    # are missing, the engine fetches them or fails the states that depend on them.
    configuration.override("APT::Default-Release", "")
    return apt_pkg.Cache(None)


def _use_private_cache(scratch: str) -> None:
    for name in ("pkgcache", "srcpkgcache"):
        own = os.path.join(scratch, f"{name}.bin")
        if not os.path.exists(own):
            with suppress(OSError):  # a copy is quicker than a rebuild; apt checks that it is valid
                shutil.copyfile(apt_pkg.config.find_file(f"Dir::Cache::{name}"), own)
        configuration.override(f"Dir::Cache::{name}", own)
