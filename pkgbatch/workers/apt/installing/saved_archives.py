"""This module offers saved archives to apt as one more source, and downloads builds to save."""

import os
import re
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence

import apt_inst
import apt_pkg

from pkgbatch.filesystem import files
from pkgbatch.protocol.records import Build, Downloads, Fault, SavedArchive, Scope
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.installing.fetcher import lend_to_sandbox
from pkgbatch.workers.apt.metadata.refresh import DownloadCallbacks
from pkgbatch.workers.apt.metadata.source_list import read_sources
from pkgbatch.workers.apt.solving import exact_builds
from pkgbatch.workers.replies import WorkerError, download_fault
from pkgbatch.workers.runtime import system

_FIELDS = {"md5": "MD5sum", "sha1": "SHA1", "sha256": "SHA256", "sha512": "SHA512"}
_OF_THE_FILE = re.compile(rb"^(?:Filename|Size|MD5sum|SHA\d+):.*\n", re.IGNORECASE | re.MULTILINE)


def offer(scope: Scope, scratch: str) -> None:
    """Writes an index of the archives, which apt reads besides its sources, or in their place."""
    if scope.offline:
        for name in ("Dir::Etc::sourcelist", "Dir::Etc::sourceparts"):
            configuration.override(name, os.devnull)
        configuration.override("APT::Default-Release", "")
    archives = scope.saved
    folder = os.path.join(scratch, f"saved-{os.getpid()}")
    files.make_folder(folder, files.PRIVATE_FOLDER)
    links = system.safe_links((archive.path for archive in archives), folder, ".deb")
    index = os.path.join(folder, "Packages")
    with open(index, "wb") as stream:
        stream.writelines(_stanza(archive, links[archive.path]) for archive in archives)
    apt_pkg.config["APT::Sources::With::"] = index


def _stanza(archive: SavedArchive, link: str) -> bytes:
    try:
        control = apt_inst.DebFile(link).control.extractdata("control")
    except (apt_pkg.Error, LookupError, ValueError) as error:
        raise WorkerError(f"cannot read the archive of {archive.build.key}: {error}") from None
    algorithm, _, digest = archive.build.checksum.partition(":")
    own = {
        "Filename": os.path.basename(link),
        "Size": os.path.getsize(link),
        _FIELDS.get(algorithm, algorithm): digest,
    }
    added = "".join(f"{tag}: {value}\n" for tag, value in own.items())
    return _OF_THE_FILE.sub(b"", control.strip() + b"\n") + added.encode() + b"\n"


class _Copy(NamedTuple):
    """A source has this file for a build."""

    build: Build
    url: str
    size: int
    is_trusted: bool


def download(cache: Any, builds: Sequence[Build], folder: str) -> Downloads:
    """Tries each build's next source, for as long as any download fails."""
    records, sources = apt_pkg.PackageRecords(cache), read_sources()
    archives: List[SavedArchive] = []
    faults: Dict[Build, Fault] = {}
    due: Dict[Build, List[_Copy]] = {}
    unchecked = apt_pkg.config.find_b("APT::Get::AllowUnauthenticated")
    for build in builds:
        copies = list(_copies(cache, records, sources, build))
        trusted = [copy for copy in copies if copy.is_trusted or unchecked]
        cached = exact_builds.cached(build.key, build.version) if trusted else ""
        if cached and _has_checksum(cached, trusted[0].build.checksum):
            archives.append(SavedArchive(trusted[0].build, cached))
        elif trusted:
            due[build] = trusted
        elif copies:
            cause = "cannot be authenticated: its repository is not signed by a trusted key"
            faults[build] = Fault("untrusted", [build.key], f"{build.key} {cause}")
    lend_to_sandbox(folder)
    while due:
        fetcher = apt_pkg.Acquire(DownloadCallbacks("download"))
        tried = {build: copies.pop(0) for build, copies in due.items()}
        items = {build: _queue(fetcher, copy, folder) for build, copy in tried.items()}
        fetcher.run()
        for build, item in items.items():
            if item.status == item.STAT_DONE:
                archives.append(SavedArchive(tried[build].build, item.destfile))
                faults.pop(build, None)
            else:
                message = f"cannot download {item.desc_uri}: {item.error_text}"
                faults[build] = download_fault([build.key], message)
        due = {build: copies for build, copies in due.items() if copies and build in faults}
    return Downloads(archives, list(faults.values()))


def _copies(cache: Any, records: Any, sources: Any, build: Build) -> Iterator[_Copy]:
    for version, place in exact_builds.places_of(cache, build):
        checksum = exact_builds.checksum_at(place, records)
        index = sources.find_index(place[0])
        if index and checksum and build.checksum in ("", checksum):
            url = index.archive_uri(records.filename)
            yield _Copy(build._replace(checksum=checksum), url, version.size, index.is_trusted)


def _has_checksum(path: str, checksum: str) -> bool:
    algorithm = checksum.partition(":")[0]
    return os.access(path, os.R_OK) and files.checksum_of(path, algorithm) == checksum


def _queue(fetcher: Any, copy: _Copy, folder: str) -> Any:
    algorithm, _, digest = copy.build.checksum.partition(":")
    path, name = os.path.join(folder, digest), copy.build.key
    expected = f"{_FIELDS[algorithm]}:{digest}"
    return apt_pkg.AcquireFile(fetcher, copy.url, expected, copy.size, name, name, destfile=path)
