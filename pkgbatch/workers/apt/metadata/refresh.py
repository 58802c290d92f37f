"""This module refreshes apt's package lists on request, and says which sources were not read."""

import glob
import os
import re
import zlib
from typing import Any, Dict, List, Tuple

import apt_pkg

from pkgbatch.protocol.records import Fault, Metadata, Scope
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.metadata import source_list
from pkgbatch.workers.apt.metadata.package_cache import installed_only
from pkgbatch.workers.apt.metadata.source_list import name_of, owner_of, prefix_of
from pkgbatch.workers.replies import WorkerError, download_fault
from pkgbatch.workers.runtime import channel, file_locks, system

_ERROR = re.compile(r"(?:^|, )E:(.*?)(?=, [EWN]:|$)", re.DOTALL)
_SUMMARIES = ("Failed to fetch", "Some index files failed")


def load(scope: Scope, scratch: str) -> Metadata:
    """Refreshes the lists if the scope asks for it, and reports each source that is unusable."""
    settings = _unreadable("main", "parts", r"[\w-]+|[\w.-]+\.conf")
    settings += _unreadable("preferences", "preferencesparts", r"[\w-]+|[\w.-]+\.pref")
    if settings:
        message = f"apt's settings in {settings[0]} cannot be read; run as root"
        raise WorkerError(message, "repository")
    hidden = _unreadable("sourcelist", "sourceparts", r"[\w.-]+\.(list|sources)")
    lists = _Refresher(scope, scratch)
    refreshing = lists.are_stale()
    faults = lists.refresh() if refreshing else []
    faults += lists.misnamed_components()
    missing = lists.missing()
    aliases = lists.aliases() if faults or missing else {}
    faults += [Fault("failed", [], f"{path}: permission denied", path) for path in hidden]
    aliases.update((path, [_stem(path)]) for path in hidden)
    return Metadata(refreshing, faults, missing + hidden, missing + hidden, aliases)


def _unreadable(main: str, parts: str, names: str) -> List[str]:
    """Lists the files that apt would silently skip, since this user may not open them."""
    config = apt_pkg.config
    folder = config.find_dir(f"Dir::Etc::{parts}")
    paths = [config.find_file(f"Dir::Etc::{main}"), folder.rstrip("/")]
    paths += [
        path
        for path in sorted(glob.glob(f"{glob.escape(folder)}*"))
        if re.fullmatch(names, os.path.basename(path))
    ]
    return system.unreadable(paths)


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


class _Refresher:
    """Looks after the lists for one batch. A dry run refreshes a private copy of them."""

    def __init__(self, scope: Scope, scratch: str) -> None:
        self._scope = scope
        self._scratch = scratch
        self._private = os.path.join(scratch, "lists")
        if scope.dry_run and os.path.isdir(self._private):
            configuration.override("Dir::State::lists", self._private)
        try:
            self._sources = source_list.read_sources()
        except apt_pkg.Error as error:
            cause = str(error).replace("E:", "")
            raise WorkerError(f"apt cannot load its sources: {cause}", "repository") from None

    @property
    def _path(self) -> str:
        return str(apt_pkg.config.find_dir("Dir::State::lists"))

    def missing(self) -> List[str]:
        """Names the sources without any metadata. An empty source has at least a Release file."""
        names = os.listdir(self._path) if os.path.isdir(self._path) else []
        missing = []
        for source in self._sources.list:
            indexes = [i for i in source.index_files if i.label == "Debian Package Index"]
            prefix = prefix_of(source)
            if indexes and not (
                any(index.exists for index in indexes)
                or {f"{prefix}InRelease", f"{prefix}Release"}.intersection(names)
            ):
                missing.append(name_of(source))
        return missing

    def misnamed_components(self) -> List[Fault]:
        faults = []
        for source in self._sources.list:
            start = os.path.join(self._path, prefix_of(source))
            releases = filter(os.path.exists, (f"{start}InRelease", f"{start}Release"))
            cause = next((source_list.wrong_component(source, release) for release in releases), "")
            if cause:
                faults.append(Fault("failed", [], f"{name_of(source)}: {cause}", name_of(source)))
        return faults

    def are_stale(self) -> bool:
        if self._scope.refresh != "if missing":
            return self._scope.refresh == "always"
        missing = self.missing()
        return bool(missing) and not os.path.exists(self._marker(missing))

    def _marker(self, missing: List[str]) -> str:
        """This file says that the run has tried these sources. A dead one costs apt seconds."""
        return os.path.join(self._scratch, f"tried-{zlib.crc32(repr(missing).encode())}")

    def refresh(self) -> List[Fault]:
        if self._scope.dry_run:
            os.chmod(self._scratch, 0o711)  # Otherwise apt would download as root.
            system.private_copy(self._path, self._private)
            configuration.override("Dir::State::lists", self._private)
        os.makedirs(self._path, exist_ok=True)
        lock = os.path.join(self._path, "lock")
        file_locks.take(lock)
        try:
            failures = update(hooks=not self._scope.dry_run)
        finally:
            file_locks.drop(lock)
        open(self._marker(self.missing()), "w").close()
        return [
            download_fault([], message)._replace(repository=source)
            for message, source in failures.items()
        ]

    def aliases(self) -> Dict[str, List[str]]:
        """Maps each source to its other names: its file, suite, address and server."""
        options = ["--no-release-info", "--format=$(FILENAME) $(SOURCESENTRY)"]
        listed = system.output_of(["apt-get", "indextargets", *options, *configuration.overrides()])
        stems: Dict[str, str] = {}
        for file, _, entry in (line.partition(" ") for line in listed.splitlines()):
            stems[owner_of(os.path.basename(file), self._sources)] = _stem(entry.rpartition(":")[0])
        aliases = {}
        for source in self._sources.list:
            address = source_list.address_of(source)
            server = re.findall(r"//([^/:]+)", address)
            names = [stems.get(name_of(source)), source.dist, address, *server]
            names.append(re.sub(r"^file:/", "file:///", address))  # apt drops two slashes.
            aliases[name_of(source)] = list(filter(None, names))
        # The first alias is suggested to the operator, so it should be no other source's too.
        everybodys = [name for names in aliases.values() for name in names]
        return {
            name: sorted([*names, name], key=lambda alias: everybodys.count(alias) > 1)
            for name, names in aliases.items()
        }


def update(*, hooks: bool) -> Dict[str, str]:
    """Acts as `apt-get update`. It maps each error message to the name of its source, or to ""."""
    if not hooks:
        for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"):
            apt_pkg.config.clear(f"APT::Update::{hook}")
    downloads = DownloadCallbacks("refresh")
    sources = source_list.read_sources()
    said = ""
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
    """Returns the name of the source that one of apt's messages is about, if any."""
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


class DownloadCallbacks:
    """Hears from `apt_pkg.Acquire`, to report progress and to collect failures."""

    current_bytes = total_bytes = 0

    def __init__(self, phase: str) -> None:
        self.failures: Dict[str, Tuple[str, str]] = {}
        """This maps the name of each file that failed to its description and the cause."""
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
        """Does nothing. apt calls each of the names below without looking whether it exists."""

    start = stop = done = ims_hit = _ignore
