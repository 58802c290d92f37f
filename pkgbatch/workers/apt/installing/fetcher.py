"""This module gets the archives of a solution into apt's cache, and verifies them."""

import os
import pwd
import shutil
from contextlib import contextmanager, suppress
from typing import Any, Callable, Dict, Iterable, Iterator, List, Sequence, Tuple
from urllib.parse import unquote

import apt_pkg

from pkgbatch.filesystem import files
from pkgbatch.protocol.records import Fault, Folders, Scope
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.database.dpkg import key_of, read_local_file
from pkgbatch.workers.apt.decompression import staging, storage
from pkgbatch.workers.apt.decompression.archive import Archive
from pkgbatch.workers.apt.installing import connections
from pkgbatch.workers.apt.metadata.refresh import DownloadCallbacks
from pkgbatch.workers.apt.metadata.source_list import read_sources
from pkgbatch.workers.replies import download_fault
from pkgbatch.workers.runtime import prefetch
from pkgbatch.workers.runtime.prefetch import Download


def _file_of(item: Any) -> str:
    return str(os.path.basename(item.destfile))


def _package_of(item: Any) -> str:
    """Returns the key of a download item. Until it has run, its file is NAME_VERSION_ARCH.deb."""
    for link in configuration.local_files():
        if unquote(item.desc_uri).endswith((link, os.path.realpath(link))):
            return read_local_file(link).key
    parts = os.path.splitext(_file_of(item))[0].split("_")
    return key_of(unquote(parts[0]), parts[-1])


def _is_to_download(item: Any) -> bool:
    return not item.complete and not item.desc_uri.startswith("file:")


class ArchiveFetcher:
    """Fetches what the marks in `depcache` need, and prepares apt's installer for the commit."""

    def __init__(self, cache: Any, depcache: Any, folders: Folders, scope: Scope) -> None:
        self._cache = cache
        self._depcache = depcache
        self._folders = folders
        self._decompress = scope.decompress
        self._saved = {archive.build.checksum: archive.path for archive in scope.saved}
        self._records = apt_pkg.PackageRecords(cache)
        self._sources = read_sources()
        self.paths: Dict[str, str] = {}
        """This maps the path of each fetched archive to its package."""
        self.downloaded = False
        self._current: List[Archive] = []
        self._queue()

    def _queue(self) -> None:
        self._installer = apt_pkg.PackageManager(self._depcache)
        self._fetcher = apt_pkg.Acquire(DownloadCallbacks("download"))
        self._installer.get_archives(self._fetcher, self._sources, self._records)

    def still_to_download(self) -> Dict[str, int]:
        return {
            _package_of(item): item.filesize
            for item in filter(_is_to_download, self._fetcher.items)
            if not prefetch.is_whole(self._folders.downloads, _file_of(item), item.filesize)
        }

    def fetch(self) -> List[Fault]:
        """Takes over prefetched files, downloads the rest, and returns what went wrong."""
        items = self._items()
        # apt-get makes this check, and the library does not.
        if not apt_pkg.config.find_b("APT::Get::AllowUnauthenticated"):
            untrusted = [name for name, item in items if not item.is_trusted]
            if untrusted:
                cause = "cannot be authenticated: its repository is not signed by a trusted key"
                return [Fault("untrusted", [name], f"{name} {cause}") for name in untrusted]
        missing = [item for _, item in items if _is_to_download(item)]
        _note_for_discarding(map(_file_of, missing), self._folders.scratch)
        if self._decompress:
            self._current = [self._describe(name, item) for name, item in items]
            if missing:  # Otherwise dpkg starts at once, and no time is idle.
                self._decompress_in_background(self._current)
        with prefetch.going_first(self._folders, {_file_of(i): i.filesize for i in missing}):
            if [item for item in missing if self._take_saved(item) or self._adopt(item)]:
                items = self._notice_new_files()
            return self._download(items)

    def _download(self, items: List[Tuple[str, Any]]) -> List[Fault]:
        if self._download_in_parallel(items):
            items = self._notice_new_files()
        self._fetcher.run()  # It reports success whatever became of the items.
        self.downloaded |= any(not item.local for _, item in items)
        self.paths = {item.destfile: name for name, item in items}
        return [
            download_fault([name], f"cannot download {item.desc_uri}: {item.error_text}")
            for name, item in items
            if item.status != item.STAT_DONE or not item.complete
        ]

    def _items(self) -> List[Tuple[str, Any]]:
        """Pairs each item with its package. For a local file, that takes a call of dpkg-deb."""
        return [(_package_of(item), item) for item in self._fetcher.items]

    def _notice_new_files(self) -> List[Tuple[str, Any]]:
        self._fetcher.shutdown()
        self._queue()
        self.downloaded = True
        return self._items()

    def _download_in_parallel(self, items: List[Tuple[str, Any]]) -> bool:
        """Returns false if that is not worth it. apt does each share, so its checks all apply."""
        remote = [
            connections.RemoteArchive(name, _file_of(item), item.filesize)
            for name, item in items
            if _is_to_download(item) and item.desc_uri.startswith(("http", "mirror"))
        ]
        if not connections.is_worthwhile(remote):
            return False

        def fetch_only(share: List[str]) -> None:
            apt_pkg.config["Acquire::Retries"] = "0"  # The worker's own fetch is the retry.
            with apt_pkg.ActionGroup(self._depcache):
                for name in {name for name, _ in items}.difference(share):
                    self._depcache.set_reinstall(self._cache[name], False)
                    self._depcache.mark_keep(self._cache[name])
            self._queue()
            self._fetcher.run()

        connections.download_in_shares(remote, fetch_only)
        return True

    def _describe(self, name: str, item: Any) -> Archive:
        """Describes an item that has not run yet, for the decompression."""
        cache = apt_pkg.config.find_dir("Dir::Cache::archives")
        original = os.path.join(cache, _file_of(item))
        checksum = ""
        if not item.complete and item.desc_uri.startswith("file:"):  # apt reads it in place.
            original = unquote(item.desc_uri[len("file:") :])
        with suppress(KeyError):  # A local file has no checksum.
            checksum = self._expected(name)
        size = self._depcache.get_candidate_ver(self._cache[name]).installed_size
        return Archive(name, _file_of(item), original, item.filesize, checksum, size)

    def _decompress_in_background(self, archives: Sequence[Archive]) -> None:
        if self._decompress and storage.is_worthwhile(archives):
            from pkgbatch.workers.apt.decompression import ahead

            ahead.start(archives, self._folders)

    def decompressed(self, packages: Sequence[str]) -> Dict[str, str]:
        """Makes copies at once, for a client to read. dpkg then gets the same copies."""
        from pkgbatch.workers.apt.decompression import ahead

        if not storage.is_worthwhile(self._current):
            return {}
        wanted = [archive for archive in self._current if archive.package in packages]
        return ahead.decompress_now(wanted, self._current)

    @contextmanager
    def for_commit(self) -> Iterator[Tuple[Any, Dict[str, str]]]:
        """Yields apt's installer, and the package in each file that it will give dpkg."""

        def new_installer() -> Any:
            installer, fetcher = apt_pkg.PackageManager(self._depcache), apt_pkg.Acquire()
            installer.get_archives(fetcher, self._sources, self._records)
            return installer if all(item.complete for item in fetcher.items) else None

        installer = staging.stage(self._current, new_installer, self._folders.scratch)
        if not installer:
            yield self._installer, self.paths
            return
        try:
            yield installer, {storage.staged(a): a.package for a in self._current}
        finally:
            storage.clear(storage.staging_folder())

    def _take_saved(self, item: Any) -> bool:
        """Copies a saved archive to apt's cache, since apt would ask a repository first."""
        final = os.path.join(apt_pkg.config.find_dir("Dir::Cache::archives"), _file_of(item))
        with suppress(KeyError, OSError):
            path = self._saved[f"sha256:{self._expected(_package_of(item))}"]
            with open(path, "rb") as saved, files.writing(final, files.PUBLIC) as copy:
                shutil.copyfileobj(saved, copy)
            return True
        return False

    def _adopt(self, item: Any) -> bool:
        """Copies a prefetched file to apt's cache if its hash fits. apt checks only the size."""
        from hashlib import sha256

        name = _file_of(item)
        taken = os.path.join(self._folders.scratch, name)
        final = os.path.join(apt_pkg.config.find_dir("Dir::Cache::archives"), name)
        try:
            # The download user can swap a file in its folder, and write to one that it has open.
            os.rename(os.path.join(self._folders.downloads, name), taken)
            if not os.path.isfile(taken) or os.path.islink(taken):
                return False
            with open(taken, "rb") as theirs, files.writing(final, files.PUBLIC) as ours:
                os.unlink(taken)
                if files.hex_digest(theirs, sha256(), ours) != self._expected(_package_of(item)):
                    raise ValueError
        except (KeyError, OSError, ValueError):
            return False  # apt downloads it again.
        return True

    def needed_later(self, order: Callable[[str], int]) -> List[Download]:
        """Lists what the marks now need and apt's cache lacks, and has all of it decompressed."""
        self._queue()
        items = sorted(self._items(), key=lambda pair: order(pair[0]))
        archives = {self._describe(name, item): item for name, item in items if item.is_trusted}
        self._decompress_in_background([a for a in archives if a not in self._current])
        return [
            Download(a.package, a.name, a.size, (item.desc_uri, f"SHA256:{a.sha256}"))
            for a, item in archives.items()
            if a.sha256 and _is_to_download(item)
        ]

    def prefetch(self, downloads: List[Download]) -> None:
        directory = self._folders.downloads
        lend_to_sandbox(directory)
        fetcher = apt_pkg.Acquire()
        # The list keeps the items alive until they have run.
        self._prefetching = [
            apt_pkg.AcquireFile(fetcher, *d.handle, d.size, destfile=f"{directory}/{d.name}")
            for d in downloads
        ]
        fetcher.run()

    def _expected(self, package: str) -> str:
        """Returns the SHA-256 that the package lists give for the package's candidate."""
        version = self._depcache.get_candidate_ver(self._cache[package])
        self._records.lookup(version.file_list[0])
        return str(self._records.hashes.find("SHA256").hashvalue)


def lend_to_sandbox(directory: str) -> None:
    """Gives the folder to apt's unprivileged user, or apt would download into it as root."""
    with suppress(KeyError, PermissionError):
        user = pwd.getpwnam(apt_pkg.config.get("APT::Sandbox::User", "_apt"))
        os.chown(directory, user.pw_uid, -1)


def _note_for_discarding(names: Iterable[str], scratch: str) -> None:
    """Notes new downloads if `APT::Keep-Downloaded-Packages`, which the library ignores, is off."""
    # The notes are files, since another worker may install what this one downloads.
    if not apt_pkg.config.find_b("APT::Keep-Downloaded-Packages", True):
        files.make_folder(_notes_folder(scratch), files.PRIVATE_FOLDER)
        for name in names:
            open(os.path.join(_notes_folder(scratch), name), "w").close()


def discard_downloads(archives: Iterable[str], scratch: str) -> None:
    """Deletes the noted archives after a commit. As with apt-get, those cached before stay."""
    cache = apt_pkg.config.find_dir("Dir::Cache::archives")
    for name in map(os.path.basename, archives):
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(_notes_folder(scratch), name))
            os.unlink(os.path.join(cache, name))


def _notes_folder(scratch: str) -> str:
    return os.path.join(scratch, "downloaded")
