"""Writes an rpm with a package's header and no contents. rpmbuild would take hours for them all."""

from __future__ import annotations

import gzip
import hashlib
import struct
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from containers.stream9.metadata import Package


class Tag(IntEnum):
    """The numbers of rpm's rpmtag.h."""

    HEADERSIGNATURES = 62
    HEADERIMMUTABLE = 63
    HEADERI18NTABLE = 100
    SHA1HEADER = 269
    SHA256HEADER = 273
    NAME = 1000
    VERSION = 1001
    RELEASE = 1002
    EPOCH = 1003
    SUMMARY = 1004
    DESCRIPTION = 1005
    BUILDTIME = 1006
    SIZE = 1009
    VENDOR = 1011
    LICENSE = 1014
    OS = 1021
    ARCH = 1022
    FILESIZES = 1028
    FILEMODES = 1030
    FILERDEVS = 1033
    FILEMTIMES = 1034
    FILEDIGESTS = 1035
    FILELINKTOS = 1036
    FILEFLAGS = 1037
    FILEUSERNAME = 1039
    FILEGROUPNAME = 1040
    SOURCERPM = 1044
    FILEVERIFYFLAGS = 1045
    RPMVERSION = 1064
    FILEDEVICES = 1095
    FILEINODES = 1096
    FILELANGS = 1097
    DIRINDEXES = 1116
    BASENAMES = 1117
    DIRNAMES = 1118
    PAYLOADFORMAT = 1124
    PAYLOADCOMPRESSOR = 1125
    PAYLOADDIGEST = 5092
    PAYLOADDIGESTALGO = 5093
    MODULARITYLABEL = 5096


# The tags of each kind's names, senses and versions.
_RELATION_TAGS = {
    "provides": (1047, 1112, 1113),
    "requires": (1049, 1048, 1050),
    "conflicts": (1054, 1053, 1055),
    "obsoletes": (1090, 1114, 1115),
    "recommends": (5046, 5048, 5047),
    "suggests": (5049, 5051, 5050),
    "supplements": (5052, 5054, 5053),
    "enhances": (5055, 5057, 5056),
}
_SIGNED_SIZE = 1000  # The signature header numbers some of its tags in its own way.
_GHOST = 1 << 6
_SHA256 = 8

# A cpio archive that has only its end mark. The fifth field counts links, and the twelfth the name.
_END_MARK = b"TRAILER!!!\0"
_CPIO_FIELDS = (0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, len(_END_MARK), 0)
_CPIO = b"070701" + b"".join(b"%08x" % number for number in _CPIO_FIELDS) + _END_MARK + bytes(3)
_PAYLOAD = gzip.compress(_CPIO, mtime=0)


class _Value(NamedTuple):
    type: int
    items: int
    data: bytes
    alignment: int = 1


def _shorts(numbers: Sequence[int]) -> _Value:
    return _Value(3, len(numbers), struct.pack(f">{len(numbers)}H", *numbers), 2)


def _integers(numbers: Sequence[int]) -> _Value:
    return _Value(4, len(numbers), struct.pack(f">{len(numbers)}I", *numbers), 4)


def _text(text: str) -> _Value:
    return _Value(6, 1, f"{text}\0".encode())


def _texts(texts: Sequence[str]) -> _Value:
    return _Value(8, len(texts), "\0".join([*texts, ""]).encode())


def _translatable(text: str) -> _Value:
    return _text(text)._replace(type=9)


def encode(package: Package) -> bytes:
    tags = {**_identity(package), **_relations(package), **_ghosts(package.files)}
    header = _header(Tag.HEADERIMMUTABLE, tags)
    digests = {
        Tag.SHA1HEADER: _text(hashlib.sha1(header).hexdigest()),
        Tag.SHA256HEADER: _text(hashlib.sha256(header).hexdigest()),
        _SIGNED_SIZE: _integers([len(header) + len(_PAYLOAD)]),
    }
    signature = _header(Tag.HEADERSIGNATURES, digests)
    # The lead says: format 3.0, a binary package for Linux, and a signature header follows.
    lead = struct.pack(">IBBHH65sxHH16x", 0xEDABEEDB, 3, 0, 0, 1, package.name.encode(), 1, 5)
    return lead + signature + bytes(-len(signature) % 8) + header + _PAYLOAD


def _identity(package: Package) -> dict[int, _Value]:
    epoch, version, release = package.version
    about = _translatable("An empty stand-in")
    tags: dict[int, _Value] = {
        Tag.HEADERI18NTABLE: _texts(["C"]),
        Tag.NAME: _text(package.name),
        Tag.VERSION: _text(version),
        Tag.RELEASE: _text(release),
        Tag.SUMMARY: about,
        Tag.DESCRIPTION: about,
        Tag.BUILDTIME: _integers([1]),
        Tag.SIZE: _integers([0]),
        Tag.VENDOR: _text("CentOS"),
        Tag.LICENSE: _text("MIT"),
        Tag.OS: _text("linux"),
        Tag.ARCH: _text(package.arch),
        Tag.SOURCERPM: _text(f"{package.source}-{version}-{release}.src.rpm"),
        Tag.RPMVERSION: _text("4.16.1.3"),
        Tag.PAYLOADFORMAT: _text("cpio"),
        Tag.PAYLOADCOMPRESSOR: _text("gzip"),
        Tag.PAYLOADDIGEST: _texts([hashlib.sha256(_PAYLOAD).hexdigest()]),
        Tag.PAYLOADDIGESTALGO: _integers([_SHA256]),
    }
    if epoch:
        tags[Tag.EPOCH] = _integers([epoch])
    if package.module:
        tags[Tag.MODULARITYLABEL] = _text(package.module)
    return tags


def _relations(package: Package) -> dict[int, _Value]:
    tags = {}
    for kind, (names, senses, versions) in _RELATION_TAGS.items():
        if relations := package.relations.get(kind):
            tags[names] = _texts([relation.name for relation in relations])
            tags[senses] = _integers([relation.sense for relation in relations])
            tags[versions] = _texts([str(relation.version) for relation in relations])
    return tags


def _ghosts(files: Iterable[str]) -> dict[int, _Value]:
    """A ghost belongs to its package and answers for its path, but is not in the payload."""
    paths = [file.rpartition("/") for file in sorted(set(files))]
    if not (count := len(paths)):
        return {}
    folders = {name: index for index, name in enumerate(sorted({path[0] for path in paths}))}
    zeros, blanks, root = _integers([0] * count), _texts([""] * count), _texts(["root"] * count)
    return {
        Tag.DIRNAMES: _texts([f"{folder}/" for folder in folders]),
        Tag.DIRINDEXES: _integers([folders[folder] for folder, _, _ in paths]),
        Tag.BASENAMES: _texts([name for _, _, name in paths]),
        Tag.FILEFLAGS: _integers([_GHOST] * count),
        Tag.FILEMODES: _shorts([0o100644] * count),
        Tag.FILERDEVS: _shorts([0] * count),
        Tag.FILEDEVICES: _integers([1] * count),
        Tag.FILEINODES: _integers(range(1, count + 1)),
        **dict.fromkeys((Tag.FILESIZES, Tag.FILEMTIMES, Tag.FILEVERIFYFLAGS), zeros),
        **dict.fromkeys((Tag.FILEDIGESTS, Tag.FILELINKTOS, Tag.FILELANGS), blanks),
        **dict.fromkeys((Tag.FILEUSERNAME, Tag.FILEGROUPNAME), root),
    }


def _header(region: Tag, tags: Mapping[int, _Value]) -> bytes:
    """A header is an index and a store. Its first entry marks all the others as one region."""
    index, store = bytearray(), bytearray()
    for tag in sorted(tags):
        value = tags[tag]
        store += bytes(-len(store) % value.alignment)
        index += _entry(tag, value.type, len(store), value.items)
        store += value.data
    entries, binary, entry_size = len(tags) + 1, 7, 16
    index[:0] = _entry(region, binary, len(store), entry_size)
    store += _entry(region, binary, -entries * entry_size, entry_size)
    return struct.pack(">I4xII", 0x8EADE801, entries, len(store)) + index + store


def _entry(tag: int, kind: int, offset: int, items: int) -> bytes:
    return struct.pack(">IIiI", tag, kind, offset, items)
