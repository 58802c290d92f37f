"""This module finds which saved archive stands for an old version, without a lock at hand."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from pkgbatch.errors import StartError
from pkgbatch.features.archives.archive_folder import ArchiveFolder
from pkgbatch.features.history.runs import locked_files
from pkgbatch.protocol.records import Build


def version_of(build: Build) -> Build:
    """Returns the build with only its key and its version, which is all that a record has."""
    return Build(build.key, build.version, "")


def vouched_for(builds: Collection[Build], folder: ArchiveFolder | None) -> list[Build]:
    """Adds each checksum that is known: by the lock that installed it, or by root's own folder."""
    known: dict[Build, Build] = {}
    with suppress(StartError):  # Only root can read the history.
        for file in locked_files():
            own = Build(file.name, file.version, "", file.repository, file.checksum)
            known.setdefault(version_of(own), own)
    for build in (build for build in builds if build not in known):
        candidates = list(folder.find(build)) if folder else []
        if len(candidates) == 1:
            known[build] = candidates[0].build
    return [known[build] for build in builds if build in known]
