"""This module finds the files of the old versions that an undo needs, outside the repositories."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pkgbatch.engine.hooks import Supply
from pkgbatch.engine.host.host import Host
from pkgbatch.features.archives.archive_folder import ArchiveFolder
from pkgbatch.features.archives.supplier import Supplier
from pkgbatch.features.history import run_files
from pkgbatch.features.history.runs import Run
from pkgbatch.features.history.vouching import version_of, vouched_for
from pkgbatch.protocol.records import Build, SavedArchive
from pkgbatch.text import listing


def old_builds(run: Run, keys: Iterable[str], host: Host) -> list[Build]:
    """Returns the versions that these packages had before the run, and do not have now."""
    builds = []
    for key in keys:
        entry = host.database.entry(key)
        now = entry.versions if entry.condition == "installed" else ()
        builds += [Build(key, v, "") for v in run.packages[key].before.versions if v not in now]
    return builds


class OldArchives:
    """It looks among what undoable runs have kept, and then among the saved archives."""

    def __init__(self, run: Run, host: Host, supplier: Supplier | None) -> None:
        self._run = run
        self._host = host
        self._supplier = supplier
        self._found: dict[Build, SavedArchive | None] = {}

    def supply(self, keys: Iterable[str]) -> Supply:
        """It is complete for an undo that only removes, too."""
        if not self._host.can("archives"):
            return Supply()
        builds = old_builds(self._run, keys, self._host)
        new = [build for build in builds if build not in self._found]
        self._found.update((build, self._kept(build)) for build in new)
        if self._supplier and (lacking := [build for build in new if not self._found[build]]):
            self._take_saved(lacking, self._supplier)
        archives = tuple(filter(None, map(self._found.get, builds)))
        return Supply(archives, is_complete=len(archives) == len(builds))

    def _kept(self, build: Build) -> SavedArchive | None:
        """The run's own copy comes first, since a repacked one has the files of its day."""
        for path in dict.fromkeys([run_files.kept_by(self._run.id), *run_files.kept_folders()]):
            folder = ArchiveFolder(path, self._host.family)
            if archive := next(folder.find(build), None):
                return archive
            for damaged in folder.named_like(build):
                self._host.context.warn(f"{damaged} is damaged", harmless=True)
        return None

    def _take_saved(self, builds: Sequence[Build], supplier: Supplier) -> None:
        folder = supplier.folder
        vouched = vouched_for(builds, folder)
        for archive in supplier.copies(vouched):
            self._found[version_of(archive.build)] = archive
        others = set(builds).difference(map(version_of, vouched))
        if doubtful := [b for b in builds if b in others and (not folder or folder.named_like(b))]:
            names = listing(build.key for build in doubtful)
            cure = "one whole file of the version, in a folder that only root can write to, will do"
            message = f"no lock in the history vouches for {names}; {cure}"
            self._host.context.warn(message, harmless=True)
