"""Finds and reads CentOS Stream 9's public repository metadata."""

from __future__ import annotations

import gzip
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntFlag
from functools import cache
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, iterparse

VARIABLE = "PKGBATCH_STREAM9"

_COMMON = "{http://linux.duke.edu/metadata/common}"
_FILES = "{http://linux.duke.edu/metadata/filelists}"
_RPM = "{http://linux.duke.edu/metadata/rpm}"


class Source(Enum):
    """The public files, by the start of their SHA-256, which also starts their public names."""

    BASEOS_2022_PRIMARY = "130494033cb9"
    BASEOS_2022_FILES = "7b99933643e8"
    BASEOS_FILES = "ca3d6415c997"
    BASEOS_COMPS = "ee41540e54ef"
    APPSTREAM_PRIMARY = "c03bb2ebc33b"
    APPSTREAM_COMPS = "db284c8c2444"
    APPSTREAM_MODULES = "ffe6aa44abe8"


@cache
def sources() -> Mapping[Source, Path]:
    """Finds each file by its contents, so that every stand-in is made of the same data."""
    advice = "docs/testing.md says where to get CentOS Stream 9's metadata."
    folder = os.environ.get(VARIABLE, "")
    if not os.path.isdir(folder):
        raise RuntimeError(f"{VARIABLE} must name a folder, and is {folder!r}. {advice}")
    files = filter(Path.is_file, Path(folder).resolve().iterdir())
    found = {hashlib.sha256(file.read_bytes()).hexdigest()[:12]: file for file in files}
    if missing := [source.value for source in Source if source.value not in found]:
        raise RuntimeError(f"No file in {folder} has the SHA-256 {', '.join(missing)}. {advice}")
    return {source: found[source.value] for source in Source}


class Version(NamedTuple):
    epoch: int = 0
    version: str = ""
    release: str = ""

    def __str__(self) -> str:
        epoch = f"{self.epoch}:" if self.epoch else ""
        return epoch + "-".join(filter(None, (self.version, self.release)))

    def rank(self) -> tuple[object, ...]:
        """Sorts as rpm does."""
        return self.epoch, _segments(self.version), _segments(self.release)


@cache
def _segments(text: str) -> list[tuple[int, int | str]]:
    """A tilde is older than the end of the text, which is older than letters, and then digits."""
    return [
        (0, "") if part == "~" else (3, int(part)) if part.isdigit() else (2, part)
        for part in re.findall(r"~|\d+|[A-Za-z]+", text)
    ] + [(1, "")]


class Sense(IntFlag):
    """The comparison in a relation, with the values that rpm stores."""

    ANY = 0
    LT = 2
    GT = 4
    EQ = 8
    LE = LT | EQ
    GE = GT | EQ


class Relation(NamedTuple):
    name: str
    sense: Sense = Sense.ANY
    version: Version = Version()


@dataclass(frozen=True)
class Package:
    name: str
    version: Version
    arch: str
    files: Sequence[str] = ()
    relations: Mapping[str, Sequence[Relation]] = field(default_factory=dict)
    """By kind: provides, requires, recommends and so on."""
    source: str = ""
    """The name of the source package."""
    module: str = ""
    """NAME:STREAM:VERSION:CONTEXT, if it was built for a module."""

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.arch

    @property
    def nevra(self) -> str:
        return "{}-{}:{}-{}.{}".format(self.name, *self.version, self.arch)

    @property
    def filename(self) -> str:
        return f"{self.name}-{self.version.version}-{self.version.release}.{self.arch}.rpm"


def read_primary(source: Source) -> Iterator[Package]:
    """Yields packages with their relations, and with only their commands and /etc as files."""
    for entry in _entries(source, _COMMON):
        details = _child(entry, f"{_COMMON}format")
        yield Package(
            name=entry.findtext(f"{_COMMON}name", ""),
            version=_version(_child(entry, f"{_COMMON}version")),
            arch=entry.findtext(f"{_COMMON}arch", ""),
            files=[file.text or "" for file in details.findall(f"{_COMMON}file")],
            relations={
                kind.tag.removeprefix(_RPM): [_relation(each) for each in kind]
                for kind in details
                if len(kind)
            },
            source=details.findtext(f"{_RPM}sourcerpm", "").rsplit("-", 2)[0],
        )


def read_filelists(source: Source) -> Iterator[Package]:
    """Yields packages with all their files but the folders, and with no relations."""
    for entry in _entries(source, _FILES):
        files = entry.findall(f"{_FILES}file")
        yield Package(
            name=entry.attrib["name"],
            version=_version(_child(entry, f"{_FILES}version")),
            arch=entry.attrib["arch"],
            files=[file.text or "" for file in files if file.get("type") != "dir"],
        )


def _entries(source: Source, namespace: str) -> Iterator[Element]:
    with gzip.open(sources()[source]) as xml:
        for _, element in iterparse(xml):
            if element.tag == f"{namespace}package":
                yield element
                element.clear()


def _child(element: Element, tag: str) -> Element:
    (child,) = element.findall(tag)
    return child


def _version(element: Element) -> Version:
    return Version(int(element.get("epoch", 0)), element.get("ver", ""), element.get("rel", ""))


def _relation(element: Element) -> Relation:
    return Relation(element.attrib["name"], Sense[element.get("flags", "ANY")], _version(element))
