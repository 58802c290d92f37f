"""Tells two builds of one version apart, by the checksums of their files and their scripts."""

import hashlib
import json
import os
import subprocess
import sys
import tarfile
from functools import lru_cache
from typing import IO, Any, Dict, List, Optional

import apt_pkg

from pkgbatch.workers.answers import WorkerError
from pkgbatch.workers.runtime import system

_INFO = "/var/lib/dpkg/info"
_SCRIPTS = ("preinst", "postinst", "prerm", "postrm", "config", "templates", "triggers")
_RELATIONS = "${Pre-Depends};${Depends};${Recommends};${Provides};${Conflicts};${Breaks}"
_NOT_FOR_SECURITY: Dict[str, Any] = (
    {"usedforsecurity": False} if sys.hexversion >= 0x3090000 else {}
)


@lru_cache(maxsize=None)
def identify(path: str) -> str:
    """Describes an archive so that `is_installed` can do without it."""
    control = _checksums(path, "--ctrl-tarfile")
    return json.dumps(
        {
            "files": _checksums(path, "--fsys-tarfile"),
            "scripts": {name: control.get(f"/{name}") for name in _SCRIPTS},
            "relations": system.output_of(["dpkg-deb", "-W", "--showformat", _RELATIONS, path]),
        }
    )


def is_installed(key: str, build: str) -> bool:
    """Goes by what dpkg noted when it unpacked, so a later edit of a file makes no difference."""
    wanted = json.loads(build)
    name = key if ":" in key else _own_name(key)
    fields = f"{_RELATIONS}\n${{Conffiles}}"
    relations, *conffiles = system.output_of(["dpkg-query", "-W", "-f", fields, name]).split("\n")
    noted = {_absolute(line[34:]): line[:32] for line in _lines(name, "md5sums")}
    for line in conffiles:
        path, _, checksum = line[1:].rpartition(" ")
        if len(checksum) == 32:  # an obsolete one ends in that word instead
            noted[path] = checksum
    listed = set(_lines(name, "list"))
    return (
        relations == wanted["relations"]
        and all(_script(name, script) == wanted["scripts"][script] for script in _SCRIPTS)
        and all(wanted["files"].get(path) == checksum for path, checksum in noted.items())
        and listed.issuperset(wanted["files"])
    )


def _own_name(name: str) -> str:
    """dpkg files a package that may be there for several architectures under a longer name."""
    longer = f"{name}:{apt_pkg.config['APT::Architecture']}"
    return longer if os.path.exists(f"{_INFO}/{longer}.list") else name


def _info_path(name: str, ending: str) -> str:
    path = f"{_INFO}/{name}.{ending}"
    return path if os.path.exists(path) else f"{_INFO}/{name.partition(':')[0]}.{ending}"


def _lines(name: str, ending: str) -> List[str]:
    try:
        with open(_info_path(name, ending), encoding="utf-8", errors="surrogateescape") as stream:
            return stream.read().splitlines()
    except FileNotFoundError:
        return []


def _script(name: str, script: str) -> Optional[str]:
    try:
        with open(_info_path(name, script), "rb") as stream:
            return _md5(stream)
    except FileNotFoundError:
        return None


def _checksums(path: str, part: str) -> Dict[str, str]:
    checksums: Dict[str, str] = {}
    with subprocess.Popen(["dpkg-deb", part, path], stdout=subprocess.PIPE) as unpacker:
        try:
            with tarfile.open(fileobj=unpacker.stdout, mode="r|", encoding="utf-8") as archive:
                for member in archive:
                    if member.islnk():
                        checksums[_absolute(member.name)] = checksums[_absolute(member.linkname)]
                    elif member.isfile():
                        checksums[_absolute(member.name)] = _md5(archive.extractfile(member))
        except tarfile.TarError:
            raise WorkerError("the archive is corrupt") from None
    return checksums


def _absolute(name: str) -> str:
    return os.path.normpath(os.path.join("/", name))


def _md5(stream: Optional[IO[bytes]]) -> str:
    """dpkg keeps no better checksum. The file has been authenticated in another way."""
    assert stream is not None
    digest = hashlib.md5(**_NOT_FOR_SECURITY)
    for block in iter(lambda: stream.read(2**20), b""):
        digest.update(block)
    return digest.hexdigest()
