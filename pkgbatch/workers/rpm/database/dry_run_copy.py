"""This module copies rpm's database with a dry run's batch applied, for the next batch to see.

A dry run has no package files, so each new package gets a header made from its metadata. Headers
are packed here, since dnf5 hosts lack python3-rpm.
"""

import os
import struct
import subprocess

from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.nevra import key, label

MYPY = False
if MYPY:
    from typing import Any, Dict, Iterator, List, Set, Tuple

    from pkgbatch.workers.rpm.backend import Moves
    from pkgbatch.workers.rpm.catalogue import Catalogue
    from pkgbatch.workers.rpm.nevra import Rpm

_MARKS = "PKGBATCH_PRIVATE_MARKS"
_EXPECTED = "expected"
_MAGIC = b"\x8e\xad\xe8\x01\0\0\0\0"
_INTEGERS, _STRING, _BINARY, _STRINGS = 4, 6, 7, 8
# These are the numbers of the tags in rpm's rpmtag.h.
_NAME, _VERSION, _RELEASE, _EPOCH = 1000, 1001, 1002, 1003
_REGION, _VENDOR, _OS, _ARCH, _SOURCE = 63, 1011, 1021, 1022, 1044
_RELATION_TAGS = {  # Each has a tag for the names, the comparisons and the versions.
    "provides": (1047, 1112, 1113),
    "requires": (1049, 1048, 1050),
    "conflicts": (1054, 1053, 1055),
    "obsoletes": (1090, 1114, 1115),
    "recommends": (5046, 5048, 5047),
    "supplements": (5052, 5054, 5053),
}
_COMPARISON_BITS = {"<": 2, ">": 4, "=": 8}


def write(folder, installed, moves, catalogue):
    # type: (str, Set[str], Moves, Catalogue) -> Dict[str, str]
    """Writes the copy, and returns the environment in which a worker and its rpm read it.

    `installed` has the labels of the packages before the moves.
    """
    going = set(map(label, moves.outgoing))
    exported = _rpmdb(["--exportdb"], b"", "export")
    headers = [header for name, header in _split(exported) if name not in going]
    headers += [_header(_tags(package, catalogue)) for package in moves.incoming]

    os.makedirs(os.path.join(folder, "rpm"))
    with open(os.path.join(folder, ".rpmmacros"), "w") as macros:
        macros.write("%%_dbpath %s/rpm\n" % folder.replace("%", "%%"))
    # With --dbpath, no setting of the host can make this write to the real database.
    copy = os.path.join(folder, "rpm").replace("%", "%%")
    _rpmdb(["--dbpath", copy, "--importdb"], b"".join(headers), "copy")
    with open(os.path.join(folder, _EXPECTED), "w") as stream:
        stream.write("\n".join((installed - going).union(map(label, moves.incoming))))
    marks = _write_dependencies(os.path.join(folder, "dependencies"), moves)
    return {"HOME": folder, "XDG_CONFIG_HOME": os.path.join(folder, ".config"), _MARKS: marks}


def _rpmdb(options, data, verb):
    # type: (List[str], bytes, str) -> bytes
    """Runs rpmdb, which an old rpm lacks, and which may need root or be confined by SELinux."""
    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(["rpmdb"] + options, stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError as error:
        raise WorkerError("rpmdb cannot be run (%s)" % error.strerror)
    out, err = child.communicate(data)
    if child.returncode:
        cause = " ".join(err.decode("utf-8", "replace").split())[:200]
        raise WorkerError("rpmdb cannot %s the package database (%s)" % (verb, cause))
    return out


def verify(in_rpm, in_solver):
    # type: (Set[str], Set[str]) -> None
    """Raises unless both read the copy. libsolv before 0.7.17 reads the real database instead."""
    with open(os.path.join(os.environ["HOME"], _EXPECTED)) as stream:
        expected = set(stream.read().split())
    if in_rpm != expected:
        raise WorkerError("rpmdb made an incomplete copy of the package database")
    if {text for text in in_solver if not text.startswith("gpg-pubkey-")} != expected:
        raise WorkerError("this host's libsolv cannot read a copy of the package database")


def dependencies():
    # type: () -> Set[str]
    """Returns the keys that a dry run added as dependencies. The manager's marks lack them."""
    if _MARKS not in os.environ:
        return set()
    with open(os.environ[_MARKS]) as stream:
        return set(stream.read().split())


def _write_dependencies(path, moves):
    # type: (str, Moves) -> str
    coming, going = (set(map(key, packages)) for packages in (moves.incoming, moves.outgoing))
    # An upgrade keeps the mark of the version that it replaces.
    new = set(map(key, moves.dependencies)) - going
    with open(path, "w") as stream:
        stream.write("\n".join(dependencies() - (going - coming) | new))
    return path


def _split(data):
    # type: (bytes) -> Iterator[Tuple[str, bytes]]
    """Yields the label and the header of each package in the output of `rpmdb --exportdb`."""
    start = 0
    while start < len(data):
        count, size = struct.unpack_from(">2I", data, start + len(_MAGIC))
        index, store = start + 16, start + 16 + 16 * count
        entries = (struct.unpack_from(">IIi", data, index + 16 * n) for n in range(count))
        places = {tag: store + offset for tag, _, offset in entries}
        parts = [
            data[places[tag] : data.index(b"\0", places[tag])].decode() if tag in places else ""
            for tag in (_NAME, _VERSION, _RELEASE, _ARCH)
        ]
        yield "{}-{}-{}.{}".format(*parts), data[start : store + size]
        start = store + size


def _tags(package, catalogue):
    # type: (Rpm, Catalogue) -> Dict[int, Any]
    """Returns the header tags that a solver needs to take the package for an installed one."""
    epoch, _, rest = package.version.rpartition(":")
    version, _, release = rest.rpartition("-")
    relations = catalogue.relations(package)
    tags = {
        _NAME: package.name,
        _VERSION: version,
        _RELEASE: release,
        _EPOCH: [int(epoch)] if epoch else [],
        _ARCH: package.arch,
        _VENDOR: "".join(relations["vendor"]),
        _OS: "linux",
        _SOURCE: "none",  # Without one, it would be a source package.
    }  # type: Dict[int, Any]
    relations["provides"] += relations["files"]  # A solver treats both alike.
    for relation, numbers in _RELATION_TAGS.items():
        columns = zip(*map(_dependency, relations[relation]))
        tags.update(zip(numbers, map(list, columns)))
    return {tag: value for tag, value in tags.items() if value}


def _dependency(text):
    # type: (str) -> Tuple[str, int, str]
    words = text.split(" ")
    if len(words) != 3 or text.startswith(("(", "/")):
        return text, 0, ""
    return words[0], sum(_COMPARISON_BITS[sign] for sign in words[1]), words[2]


def _header(tags):
    # type: (Dict[int, Any]) -> bytes
    """Packs the tags as rpm does: counts, an index of 16-byte entries, and then the values."""
    index = []  # type: List[bytes]
    store = b""
    for tag, value in sorted(tags.items()):
        values = value if isinstance(value, list) else [value]
        if isinstance(values[0], int):
            store += b"\0" * (-len(store) % 4)
            kind, packed = _INTEGERS, struct.pack(">%dI" % len(values), *values)
        else:
            kind = _STRINGS if values is value else _STRING
            packed = b"".join(text.encode("utf-8") + b"\0" for text in values)
        index.append(struct.pack(">4I", tag, kind, len(store), len(values)))
        store += packed
    # rpm 6 takes only headers whose entries are sealed in a region.
    index.insert(0, struct.pack(">4I", _REGION, _BINARY, len(store), 16))
    store += struct.pack(">IIiI", _REGION, _BINARY, -16 * len(index), 16)
    return _MAGIC + struct.pack(">2I", len(index), len(store)) + b"".join(index) + store
