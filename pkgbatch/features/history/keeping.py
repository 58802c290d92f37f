"""An undoable run keeps each outgoing version beside its record, before anything moves."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.engine.values import Changeset
from pkgbatch.features.archives import originals
from pkgbatch.features.archives.archive_folder import ArchiveFolder, WrongChecksum, as_archive
from pkgbatch.features.history import run_files
from pkgbatch.features.history.old_versions import purged_by, reinstalled_by
from pkgbatch.features.history.vouching import version_of
from pkgbatch.protocol.records import Build, SavedArchive
from pkgbatch.providers import Fault, ProviderError

_RESERVE = 2**28
"""This many bytes must stay free, or the transaction itself might fill the disk."""


class VersionKeeper:
    """It takes a version from the host if it can, else from a repository, and else repacks it."""

    def __init__(
        self, host: Host, number: Callable[[], int], archives: ArchiveFolder | None
    ) -> None:
        """`number` records the run and returns its number, or raises `OSError`."""
        self.kept: dict[Build, str] = {}
        """Maps each version to its file. A dry run has none."""
        self.repacked: set[Build] = set()
        self._host = host
        self._number = number
        self._archives = [archives] if archives else []
        self._causes: dict[Build, str] = {}

    def keep(
        self, builds: Sequence[Build], surveyor: Surveyor, changeset: Changeset
    ) -> list[Fault] | None:
        """Returns None if it had work to do, since that ends the transaction at hand."""
        due = [build for build in builds if build not in self.kept]
        if untried := [build for build in due if build not in self._causes]:
            self._host.release()
            self._causes.update(dict.fromkeys(untried, "no repository and no cache has it"))
            try:
                if not self._host.context.dry_run:
                    self._number()  # A run that is killed from here on must not pass unnoticed.
                self._from_the_host(untried)
                self._from_repositories(self._lacking(untried), surveyor)
                self._by_repacking(self._lacking(untried), purged_by(self._host, changeset))
            except OSError as error:
                cause = f"it cannot be stored in {run_files.folder()}: {error.strerror or error}"
                self._causes.update(dict.fromkeys(untried, cause))
            return None
        causes = {b.key: f"cannot keep {b.key} {b.version}: {self._causes[b]}" for b in due}
        for key in reinstalled_by(changeset):
            causes[key] = f"another build of its version would replace {key}, which no undo mends"
        return [Fault("unkept", [key], cause) for key, cause in causes.items()]

    def close(self, gone: Collection[Build]) -> None:
        """Deletes the versions that have stayed on the host after all."""
        for build in self.kept.keys() - set(gone):
            with suppress(OSError):
                os.unlink(self.kept.pop(build))

    def _lacking(self, builds: Sequence[Build]) -> list[Build]:
        return [build for build in builds if build not in self.kept]

    def _from_the_host(self, builds: Sequence[Build]) -> None:
        for build in builds:
            if archive := originals.on_the_host(self._host, build, self._archives):
                self._store(build, archive)

    def _from_repositories(self, builds: Sequence[Build], surveyor: Surveyor) -> None:
        host = self._host
        if not builds:
            return
        try:
            with originals.every_build(host, surveyor) as provider:
                if host.context.dry_run:
                    self.kept.update(dict.fromkeys(provider.obtainable(builds), ""))
                    return
                downloads = provider.download_builds(builds, provider.new_folder())
                for archive in downloads.archives:
                    build = version_of(archive.build)
                    self._causes[build] = "the repository has another build of that version"
                    if originals.is_installed(host, archive):
                        self._store(build, archive)
            faults = {key: fault.message for fault in downloads.faults for key in fault.packages}
        except ProviderError as error:
            faults = {build.key: str(error) for build in builds}
        self._causes.update((build, faults[build.key]) for build in builds if build.key in faults)

    def _by_repacking(self, builds: Sequence[Build], purged: Collection[str]) -> None:
        host = self._host
        if not (builds and host.can("repacking")):
            return
        provider = host.require("repacking")
        lack = provider.why_no_repack()
        for build in builds:
            if lack or host.context.stopping:
                self._causes[build] += f", and {lack or 'the run was interrupted'}"
            elif host.context.dry_run:
                self.kept[build] = ""
            else:
                host.context.progress("repack", build.key, builds.index(build) / len(builds))
                self._repack(build, purging=build.key in purged)

    def _repack(self, build: Build, *, purging: bool) -> None:
        provider = self._host.require("repacking")
        folder = provider.new_folder()
        try:
            self._store(
                build, as_archive(build, provider.repack(build.key, folder, purging=purging))
            )
        except ProviderError as error:
            self._causes[build] += f", and it cannot be repacked: {error}"
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        if build in self.kept:
            self.repacked.add(build)

    def _store(self, build: Build, archive: SavedArchive) -> None:
        if self._host.context.dry_run:
            self.kept[build] = ""
            return
        number = self._number()
        folder = ArchiveFolder(run_files.kept_by(number), self._host.family, private=True)
        if shutil.disk_usage(run_files.folder()).free < os.path.getsize(archive.path) + _RESERVE:
            raise OSError(f"less than {_RESERVE >> 20} MiB would stay free")
        with suppress(WrongChecksum):  # The next place may have a sound file.
            folder.add(archive)
            self.kept[build] = str(folder.path_of(archive.build))
            run_files.prune_kept(number)
