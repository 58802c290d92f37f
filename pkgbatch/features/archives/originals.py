"""This module finds the original file of a build: in a repository, or on the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.host.surveyor import Surveyor
from pkgbatch.features.archives.archive_folder import ArchiveFolder, as_archive
from pkgbatch.protocol.records import Build, Options, SavedArchive
from pkgbatch.providers import Provider, ProviderError


class _EveryBuild(Policy):
    all_streams = True


@contextmanager
def every_build(host: Host, surveyor: Surveyor, from_repo: str | None = None) -> Iterator[Provider]:
    """Yields the provider with the metadata loaded, and with no pin, stream or exclude in force."""
    options = Options(from_repo=from_repo, allow_excluded=host.can("excludes"))
    with host.reading():
        surveyor.load([], options, _EveryBuild())
        yield host.require("archives")


def is_installed(host: Host, archive: SavedArchive) -> bool:
    """Tells whether the file is the very build that is installed, and not just of its version."""
    provider = host.require("sources")
    with suppress(ProviderError):  # The file is damaged.
        return provider.has_build(archive.build.key, provider.identify(archive.path))
    return False


def on_the_host(host: Host, build: Build, folders: Sequence[ArchiveFolder]) -> SavedArchive | None:
    """Looks for an installed build's file in these folders, and in the manager's cache."""
    archives = [archive for folder in folders for archive in folder.find(build)]
    with suppress(OSError):
        if path := host.require("locks").cached(build.key, build.version):
            archives.append(as_archive(build, path))
    return next((archive for archive in archives if is_installed(host, archive)), None)
