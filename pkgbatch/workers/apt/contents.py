"""Tells two builds of one version apart, by the checksums of their files and their scripts."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tarfile
from functools import lru_cache
from typing import IO, Any, Dict, Optional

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
    control, files = (_checksums(path, f"--{part}-tarfile") for part in ("ctrl", "fsys"))
    shipped = control.get("/md5sums")
    if shipped:  # a package that was repacked by hand may have files that this does not vouch for
        vouched = _read_md5sums(system.output_of(["dpkg-deb", "--info", path, "md5sums"]))
        files = {name: md5 for name, md5 in files.items() if vouched.get(name) != md5}
    return json.dumps(
        {
            "md5sums": shipped,
            "files": files,
            "scripts": {name: control.get(f"/{name}") for name in _SCRIPTS},
            "relations": system.output_of(["dpkg-deb", "-W", "--showformat", _RELATIONS, path]),
        }
    )


def is_installed(key: str, build: str) -> bool:
    """Goes by what dpkg noted when it unpacked, so a later edit of a file makes no difference."""
    wanted = json.loads(build)
    name = key if ":" in key else _own_name(key)
    fields = f"{_RELATIONS}\n${{Conffiles}}"
    relations, *lines = system.output_of(["dpkg-query", "-W", "-f", fields, name]).split("\n")
    # The line of an obsolete configuration file ends in that word.
    noted = dict(re.findall(r"^ (/.*) ([0-9a-f]{32})$", "\n".join(lines), re.MULTILINE))
    if not wanted["md5sums"]:  # dpkg has then made the list itself
        noted.update(_read_md5sums(_info(name, "md5sums")))
        if not noted.keys() <= wanted["files"].keys():
            return False
    elif _md5_at(_info_path(name, "md5sums")) != wanted["md5sums"]:
        return False
    listed = set(_info(name, "list").splitlines())

    def has(path: str, md5: str) -> bool:
        if path in noted:
            return bool(noted[path] == md5)
        if path in listed:  # the host may tell dpkg to leave out some files, such as manuals
            return _md5_at(path) in (md5, None)
        return os.path.lexists(path)  # another package has taken it over

    scripts = {script: _md5_at(_info_path(name, script)) for script in _SCRIPTS}
    same = relations == wanted["relations"] and scripts == wanted["scripts"]
    return same and all(has(path, md5) for path, md5 in wanted["files"].items())


def _read_md5sums(text: str) -> Dict[str, str]:
    return {_absolute(line[34:]): line[:32] for line in text.splitlines()}


def _own_name(name: str) -> str:
    """dpkg files a package that may be there for several architectures under a longer name."""
    longer = f"{name}:{apt_pkg.config['APT::Architecture']}"
    return longer if os.path.exists(f"{_INFO}/{longer}.list") else name


def _info_path(name: str, ending: str) -> str:
    path = f"{_INFO}/{name}.{ending}"
    return path if os.path.exists(path) else f"{_INFO}/{name.partition(':')[0]}.{ending}"


def _info(name: str, ending: str) -> str:
    try:
        with open(_info_path(name, ending), encoding="utf-8", errors="surrogateescape") as stream:
            return stream.read()
    except FileNotFoundError:
        return ""


def _md5_at(path: str) -> Optional[str]:
    try:
        with open(path, "rb") as stream:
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
