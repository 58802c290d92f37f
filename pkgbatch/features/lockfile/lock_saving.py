"""An `Archiver` saves the files of a lock that is being made, and knows those of the last one."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from pkgbatch.engine.hooks import Supply
from pkgbatch.engine.host.fetching import expand, fetch
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.features.archives import originals
from pkgbatch.features.archives.archive_folder import ArchiveFolder, WrongChecksum
from pkgbatch.features.archives.supplier import Supplier
from pkgbatch.features.lockfile.lock_archives import still_to_install
from pkgbatch.features.lockfile.lock_format import Lock
from pkgbatch.features.lockfile.lock_policies import LockItem
from pkgbatch.plan.urls import Url
from pkgbatch.protocol.records import Build, SavedArchive
from pkgbatch.providers import ProviderError
from pkgbatch.text import listing


class Archiver:
    def __init__(self, path: Path, host: Host, surveyor: Surveyor, previous: Lock) -> None:
        self._supplier = Supplier(path, host)
        self._folder = ArchiveFolder(path, host.family)
        self._host = host
        self._surveyor = surveyor
        self._previous = previous
        self._earlier = {(p.name, p.version): p.build for p in previous.packages if p.checksum}
        self._supply: Supply | None = None
        self._at_hand: dict[str, str] = {}
        """Maps the checksum of a file that no repository has to its path."""
        self._urls: dict[str, Url] = {}

    def supply(self) -> Supply:
        """Offers the previous lock's files, so that a version which the mirror drops can stay."""
        if self._supply is None:
            builds = [b for b in still_to_install(self._previous, self._host) if b.checksum]
            self._supply = Supply(tuple(self._supplier.copies(builds, warn=False)))
        return self._supply

    def note_item(self, item: LockItem) -> None:
        """Notes a file or a URL of the plan. A URL whose build is installed was not downloaded."""
        if item.want.kind == "file":
            self._at_hand[item.checksum()] = item.want.target
        elif item.item.written and item.item.written.url:
            self._urls[item.checksum()] = item.item.written.url

    def with_origin(self, build: Build) -> Build:
        """Gives a build that no repository has the checksum of a file that can stand for it."""
        earlier = self._earlier.get((build.key, build.version))
        if build.checksum and build.repository:
            return build
        if earlier and self._folder.has(earlier):
            return build._replace(repository=earlier.repository, checksum=earlier.checksum)
        if not build.checksum and (
            found := originals.on_the_host(self._host, build, [self._folder])
        ):
            self._at_hand[found.build.checksum] = found.path
            return build._replace(checksum=found.build.checksum)
        return build

    def save(self, lock: Lock, from_repos: Collection[str]) -> None:
        """Adds what the folder lacks, or raises `ProviderError`. What was saved by then stays."""
        lacking = {p.build for p in lock.packages if not self._folder.has(p.build)}
        for checksum in self._urls.keys() & {build.checksum for build in lacking}:
            url = Url(expand(self._urls[checksum].reveal(), self._host))
            self._at_hand[checksum] = fetch(url, self._host.require("sources"), verified=True)
        own = [build for build in lacking if build.checksum in self._at_hand]
        lacking -= self._add(SavedArchive(build, self._at_hand[build.checksum]) for build in own)
        causes: dict[str, str] = {}
        for from_repo in (None, *from_repos):
            if lacking:
                with originals.every_build(self._host, self._surveyor, from_repo) as provider:
                    downloads = provider.download_builds(_in_order(lacking), provider.new_folder())
                    lacking -= self._add(downloads.archives)
                causes.update((key, f.message) for f in downloads.faults for key in f.packages)
        if lacking:
            raise ProviderError(_why_not_saved(_in_order(lacking), causes))

    def _add(self, archives: Iterable[SavedArchive]) -> set[Build]:
        added = set()
        for archive in archives:
            try:
                self._folder.add(archive)
            except (OSError, WrongChecksum) as error:
                cause = getattr(error, "strerror", error)
                message = f"cannot save {archive.build.key} in {self._folder.path}: {cause}"
                raise ProviderError(message) from None
            added.add(archive.build)
        return added


def _in_order(builds: Iterable[Build]) -> list[Build]:
    return sorted(builds, key=lambda build: (build.key, build.version))


def _why_not_saved(builds: Sequence[Build], causes: Mapping[str, str]) -> str:
    names = listing(f"{build.key} {build.version}" for build in builds)
    whys = dict.fromkeys(causes.get(build.key, "no repository has that file") for build in builds)
    return f"cannot save {names}: {listing(whys, 3, '; ')}"
