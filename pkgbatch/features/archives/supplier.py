"""A `Supplier` makes checked, private copies of the archives in a folder or at a URL."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Union

from pkgbatch.engine.host.fetching import fetch
from pkgbatch.engine.host.host import Host
from pkgbatch.errors import PlanError, Problem
from pkgbatch.features.archives.archive_folder import (
    ArchiveFolder,
    WrongChecksum,
    copy_checked,
    file_name,
)
from pkgbatch.plan.urls import Address, Url, read_address
from pkgbatch.protocol.records import Build, SavedArchive
from pkgbatch.providers import ProviderError
from pkgbatch.text import listing, quote

Place = Union[Path, Address]

_NOT_THERE = re.compile(r"\b40[34]\b|\b550\b|[Nn]ot [Ff]ound|Couldn't read a file")
"""A bucket answers 403 for a file that it lacks. Any other failure is the server's."""


def place_of(archives: str | os.PathLike[str]) -> Place:
    """Reads the value of `archives`, or raises `PlanError`."""
    text = os.fspath(archives)
    try:
        if "://" in text:
            return read_address(text)
        if not text or (os.path.exists(text) and not os.path.isdir(text)):
            raise ValueError(f"must be a folder, and {quote(text)} is not")
    except ValueError as error:
        raise PlanError([Problem(None, f"the place of the archives {error}")]) from None
    return Path(os.path.abspath(text))


class Supplier:
    """Whoever can write to the place could swap a file after its check, so each is copied."""

    def __init__(self, place: Place, host: Host) -> None:
        host.require_from_start("archives", "saved archives")
        self._place = place
        self._host = host
        self.folder = ArchiveFolder(place, host.family) if isinstance(place, Path) else None
        self._copies: dict[str, SavedArchive | None] = {}
        """Maps each checksum that has been looked for to its copy."""
        self._outage = ""
        if isinstance(place, Url):
            host.context.scrubber.add(place.secrets)

    def copies(self, builds: Sequence[Build], *, warn: bool = True) -> list[SavedArchive]:
        """Returns those that are there and whole, and warns once of the others."""
        lacking: dict[str, list[str]] = {}
        for build in (build for build in builds if build.checksum not in self._copies):
            if self._host.context.stopping:
                raise ProviderError("interrupted").because("interrupted", "run again")
            self._copies[build.checksum] = None
            try:
                self._copies[build.checksum] = self._copy(build)
            except WrongChecksum:
                lacking.setdefault("damaged", []).append(f"{build.key} {build.version}")
            except (OSError, ProviderError) as error:
                cause = str(getattr(error, "strerror", error))
                lacking.setdefault(cause, []).append(f"{build.key} {build.version}")
        for cause, names in lacking.items() if warn else ():
            message = f"cannot take {listing(names)} from {self._place} ({cause})"
            self._host.context.warn(message, harmless=True)
        return list(filter(None, (self._copies[build.checksum] for build in builds)))

    @cached_property
    def _private(self) -> Path:
        folder = Path(self._host.require("sources").new_folder())
        folder.chmod(0o700)
        return folder

    def _copy(self, build: Build) -> SavedArchive:
        name = file_name(build, self._host.family)
        target = self._private / name
        if isinstance(self._place, Url):
            os.rename(self._download(self._place, name), target)
            copy_checked(target, build)
        elif (self._place / name).is_file():
            with target.open("wb") as copy:
                copy_checked(self._place / name, build, copy)
        else:
            raise ProviderError("not there")
        return SavedArchive(build, str(target))

    def _download(self, place: Url, name: str) -> str:
        """A server that is down is asked only once, since each try may take a long time."""
        folder, mark, query = place.reveal().partition("?")
        url = Url(f"{folder.rstrip('/')}/{name}{mark}{query}")
        if not self._outage:
            try:
                return fetch(url, self._host.require("sources"), verified=True)
            except ProviderError as error:
                cause = str(error).removeprefix(f"cannot download {url}: ")
                self._outage = "" if _NOT_THERE.search(cause) else cause
        raise ProviderError(self._outage or "not there")
