"""The manager in memory, with saved archives and a repacker."""

import tempfile
from collections import defaultdict
from pathlib import Path

from pkgbatch.protocol.records import Downloads, SavedArchive
from pkgbatch.providers import Fault, Metadata, ProviderError
from tests.support.memory_locks import LockingProvider, checksum, read_file


class ArchivingProvider(LockingProvider):
    """`served` maps a URL to a folder. `cache` has the builds whose files the manager has kept."""

    abilities = LockingProvider.abilities | {"archives", "repacking"}

    def __init__(self, machine, *, served=None, cache=(), lack="", **options):
        super().__init__(machine, **options)
        self.read_repositories = False
        self.asked = []
        self._served = served or {}
        self._cache = cache
        self._lack = lack

    def load(self, wants, scope):
        self.read_repositories |= not scope.offline
        metadata = super().load(wants, scope._replace(max_age=None) if scope.offline else scope)
        return Metadata(False) if scope.offline else metadata

    def _offer_saved(self, scope):
        if scope.offline:
            self._offered = []
        saved = [read_file(archive.path) for archive in scope.saved]
        builds = dict.fromkeys([*saved, *self._offered])
        self._builds = sorted(builds, key=lambda build: -int(build.version))
        self._by_name = defaultdict(list)
        for build in self._builds:
            self._by_name[build.name].append(build)

    def new_folder(self):
        return tempfile.mkdtemp(dir=self._folder.name)

    def download(self, url, *, verified):
        if url in self._urls:
            return super().download(url, verified=verified)
        self.asked.append(url)
        place, _, name = url.rpartition("/")
        if place not in self._served:
            raise ProviderError("Connection refused")
        if not Path(self._served[place], name).exists():
            raise ProviderError("404 Not Found")
        copy = Path(self.new_folder(), "download")
        copy.write_bytes(Path(self._served[place], name).read_bytes())
        return str(copy)

    def cached(self, package, version):
        own = (b for b in self._cache if (b.name, b.version) == (package, version))
        return next(map(self._file, own), "")

    def download_builds(self, builds, folder):
        archives, faults = [], []
        for build in builds:
            for own in self._offered:
                if (own.name, own.version) == (build.key, build.version) and own.fault:
                    faults.append(Fault(own.fault, [own.name], f"{own.name} is {own.fault}"))
                elif (own.name, own.version) == (build.key, build.version):
                    saved = build._replace(checksum=checksum(own))
                    archives.append(SavedArchive(saved, self._file(own)))
        return Downloads(archives, faults)

    def why_no_repack(self):
        return self._lack

    def repack(self, package, folder, *, purging):
        return self._file(self.machine.installed[package])
