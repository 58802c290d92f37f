"""This module reads the contents of .rpm archives, and of the packages in rpm's database."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Iterator, Sequence
from functools import cache
from typing import IO, Any

from pkgbatch.footprints.contents import Contents, Trigger, UnreadablePackage, output_of

_FILES = ("FILENAMES", "FILEMODES", "FILEUSERNAME", "FILEGROUPNAME")
_ON_INSTALL = ("PRETRANS", "PREIN", "POSTIN", "POSTTRANS")
_ON_ERASE = ("PREUNTRANS", "PREUN", "POSTUN", "POSTUNTRANS")
_WATCHED = ("TRIGGERNAME", "FILETRIGGERNAME", "TRANSFILETRIGGERNAME")
_TRIGGERED = ("TRIGGERSCRIPTS", "FILETRIGGERSCRIPTS", "TRANSFILETRIGGERSCRIPTS")
_RELATIONS = ("RECOMMENDNAME", "CONFLICTNAME", "OBSOLETENAME")
_END_OF_VALUE, _END_OF_TAG, _END_OF_HEADER = "\x1f", "\x1e", "\x1d"
_CPIO_HEADER_BYTES = 110

Header = dict[str, list[str]]


def add_archive(contents: Contents, archive: str) -> None:
    tags = (*_FILES, *_with_interpreters(_ON_INSTALL), *_WATCHED, *_TRIGGERED, *_RELATIONS)
    # rpm expands macros and globs in a path, so it gets a descriptor.
    with open(archive, "rb") as stream:
        (header,) = _query(tags, ["--nomanifest", "--package", "/dev/stdin"], stream)
    _add_header(contents, header, _ON_INSTALL)
    contents.recommends.update(header["RECOMMENDNAME"])
    contents.conflicts.update(header["CONFLICTNAME"], header["OBSOLETENAME"])
    if trigger := _trigger_of(contents.package, header):
        contents.triggers.append(trigger)
        contents.scripts.append(trigger.script)  # rpm also runs it for the installed packages.
    with open(archive, "rb") as stream, output_of(["rpm2cpio", "-"], stream) as payload:
        for path, member in _members(payload):
            contents.scan(path, member)


def add_installed(contents: Contents) -> None:
    """Adds the version that an upgrade or a removal takes away."""
    for header in _query((*_FILES, *_with_interpreters(_ON_ERASE)), ["--", contents.package]):
        _add_header(contents, header, _ON_ERASE)


def installed_triggers() -> Iterator[Trigger]:
    for header in _query(("NAME", *_WATCHED, *_TRIGGERED), ["--all"]):
        if trigger := _trigger_of(header["NAME"][0], header):
            yield trigger


def _add_header(contents: Contents, header: Header, hooks: Sequence[str]) -> None:
    for path, mode in zip(header["FILENAMES"], header["FILEMODES"]):
        (contents.folders if stat.S_ISDIR(int(mode)) else contents.files).add(path)
    contents.accounts.update(header["FILEUSERNAME"], header["FILEGROUPNAME"])
    for hook in hooks:
        if interpreter := header[f"{hook}PROG"]:
            contents.scripts.append("\n".join([f"#!{' '.join(interpreter)}", *header[hook]]))


def _with_interpreters(hooks: Sequence[str]) -> list[str]:
    return [*hooks, *(f"{hook}PROG" for hook in hooks)]


def _trigger_of(package: str, header: Header) -> Trigger | None:
    watched = {name for tag in _WATCHED for name in header[tag]}
    script = "\n".join(script for tag in _TRIGGERED for script in header[tag])
    return Trigger(package, watched, script) if watched else None


@cache
def _known_tags() -> set[str]:
    with output_of(["rpm", "--querytags"]) as output:
        return set(os.fsdecode(output.read()).split())


def _query(tags: Sequence[str], subject: list[str], stdin: IO[bytes] | None = None) -> list[Header]:
    """A tag that this release of rpm does not know has no values."""
    fields = (f"[%{{{tag}}}{_END_OF_VALUE}]" if tag in _known_tags() else "" for tag in tags)
    layout = _END_OF_TAG.join(fields) + _END_OF_HEADER
    command = ["rpm", "--query", "--nosignature", "--nodigest", "--queryformat", layout, *subject]
    with output_of(command, stdin) as output:
        headers = os.fsdecode(output.read()).split(_END_OF_HEADER)[:-1]
    if any(header.count(_END_OF_TAG) != len(tags) - 1 for header in headers):
        raise UnreadablePackage("its header has control characters")
    return [
        {tag: text.split(_END_OF_VALUE)[:-1] for tag, text in zip(tags, header.split(_END_OF_TAG))}
        for header in headers
    ]


def _members(payload: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    """Yields each regular file of a cpio archive in the "new ASCII" format."""
    while (header := payload.read(_CPIO_HEADER_BYTES)).startswith(b"070701"):
        mode, size, name_size = (int(header[at : at + 8], 16) for at in (14, 54, 94))
        name = payload.read(name_size + -(_CPIO_HEADER_BYTES + name_size) % 4).rstrip(b"\0")
        if name == b"TRAILER!!!":
            return
        member = _ArchiveMember(payload, size)
        if stat.S_ISREG(mode):
            yield os.path.normpath(os.path.join("/", os.fsdecode(name))), io.BufferedReader(member)
        while member.readinto(bytearray(2**16)):
            pass
        payload.read(-size % 4)
    raise UnreadablePackage("its payload is not a whole cpio archive")


class _ArchiveMember(io.RawIOBase):
    """Reads a given number of bytes from a stream, and then ends."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._left = stream, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), self._left))
        buffer[: len(data)] = data
        self._left -= len(data)
        return len(data)
