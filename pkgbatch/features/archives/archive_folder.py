"""An `ArchiveFolder` has a plain file for each build, and no index. See docs/archives.md."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from pkgbatch.filesystem import files
from pkgbatch.protocol.records import Build, SavedArchive

_DIGITS = 16


class WrongChecksum(ValueError):
    """A file is not the build that it should be."""


def file_name(build: Build, family: str) -> str:
    """Builds that share a version differ in their checksums, so any locks can share a folder."""
    digits = build.checksum.partition(":")[2][:_DIGITS]
    return f"{_label(build)}_{digits}.{'deb' if family == 'apt' else 'rpm'}"


def _label(build: Build) -> str:
    """It has only characters that no web server or file system treats specially."""
    return re.sub(r"[^A-Za-z0-9._-]", "-", f"{build.key}_{build.version}")


def copy_checked(path: str | Path, build: Build, copy: IO[bytes] | None = None) -> None:
    """Reads the file once, so that what is checked is what is copied. Raises `WrongChecksum`."""
    algorithm, _, expected = build.checksum.partition(":")
    with open(path, "rb") as stream:
        if files.hex_digest(stream, hashlib.new(algorithm), copy) != expected:
            raise WrongChecksum("it has the wrong checksum")


def as_archive(build: Build, path: str | Path) -> SavedArchive:
    """Describes a file for which the host itself vouches."""
    return SavedArchive(build._replace(checksum=files.checksum_of(str(path))), str(path), True)


class ArchiveFolder:
    def __init__(self, path: Path, family: str, *, private: bool = False) -> None:
        self.path = path
        self._family = family
        self._modes = (
            (files.PRIVATE_FOLDER, files.PRIVATE)
            if private
            else (files.PUBLIC_FOLDER, files.PUBLIC)
        )

    def path_of(self, build: Build) -> Path:
        return self.path / file_name(build, self._family)

    def has(self, build: Build) -> bool:
        """Tells whether the build's file is there and whole."""
        with suppress(OSError, WrongChecksum):
            if self.path_of(build).is_file():
                copy_checked(self.path_of(build), build)
                return True
        return False

    def add(self, archive: SavedArchive) -> None:
        """Stores the whole file or nothing. Raises `OSError` or `WrongChecksum`."""
        folder_mode, file_mode = self._modes
        files.make_folder(str(self.path), folder_mode)
        with files.writing(str(self.path_of(archive.build)), file_mode) as copy:
            copy_checked(archive.path, archive.build, copy)

    def named_like(self, build: Build) -> list[Path]:
        """Returns the files that go by this package and version, whatever their contents."""
        return sorted(self.path.glob(f"{_label(build)}_{'?' * _DIGITS}.???"))

    def find(self, build: Build) -> Iterator[SavedArchive]:
        """Yields the whole files of a version whose checksum is not known.

        Nothing vouches for them then, so it leaves out any that another user could have written.
        """
        for path in self.named_like(build):
            with suppress(OSError):
                if path.is_file() and _is_ours_alone(path) and _is_ours_alone(self.path):
                    archive = as_archive(build, path)
                    if self.path_of(archive.build) == path:
                        yield archive


def _is_ours_alone(path: Path) -> bool:
    status = path.stat()
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
