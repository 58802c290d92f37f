"""This module tells two builds of one version apart, by the checksums of their files."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tarfile
from functools import lru_cache
from typing import IO, Any, Container, Dict, Optional, Tuple

import apt_pkg

from pkgbatch.filesystem.files import hex_digest
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.runtime import system

_INFO = "/var/lib/dpkg/info"
_SCRIPTS = ("preinst", "postinst", "prerm", "postrm", "config", "templates", "triggers")
_RELATIONS = "${Pre-Depends};${Depends};${Recommends};${Provides};${Conflicts};${Breaks}"
_NOT_FOR_SECURITY: Any = {"usedforsecurity": False} if sys.hexversion >= 0x3090000 else {}


@lru_cache(maxsize=None)
def identify(path: str) -> str:
    """Describes an archive in JSON, so that `is_installed` can do without the archive."""
    control, files = (_members(path, f"--{part}-tarfile") for part in ("ctrl", "fsys"))
    has_list = "/md5sums" in control
    listed = system.output_of(["dpkg-deb", "--info", path, "md5sums"]) if has_list else ""
    # A package that was repacked by hand may have files that its list does not vouch for.
    vouched = _read_md5sums(listed)
    description = {
        "control": {name: control.get(f"/{name}", [None])[0] for name in (*_SCRIPTS, "md5sums")},
        "relations": system.output_of(["dpkg-deb", "-W", "--showformat", _RELATIONS, path]),
        "files": {name: md5 for name, (md5, _) in files.items() if vouched.get(name) != md5},
        "times": {name: time for name, (md5, time) in files.items() if vouched.get(name) == md5},
    }
    return json.dumps(description)


def is_installed(key: str, build: str) -> bool:
    """Compares `identify`'s result with what dpkg unpacked. A later edit makes no difference."""
    wanted = json.loads(build)
    name = key if ":" in key else own_name(key)
    fields = f"{_RELATIONS}\n${{Conffiles}}"
    relations, *lines = system.output_of(["dpkg-query", "-W", "-f", fields, name]).split("\n")
    # An obsolete configuration file's line ends in "obsolete", and so does not match.
    noted = dict(re.findall(r"^ (/.*) ([0-9a-f]{32})$", "\n".join(lines), re.MULTILINE))
    control = {member: md5_at(_info_path(name, member)) for member in wanted["control"]}
    if not wanted["control"]["md5sums"]:  # dpkg has then made the list itself.
        control["md5sums"] = None
        noted.update(_read_md5sums(_info(name, "md5sums")))
        if not noted.keys() <= wanted["files"].keys():
            return False
    if (relations, control) != (wanted["relations"], wanted["control"]):
        return False
    listed = set(_info(name, "list").splitlines())

    def has(path: str, md5: str) -> bool:
        if path in noted:
            return bool(noted[path] == md5)
        if path in listed:  # The host may tell dpkg to leave out some files, such as manuals.
            return md5_at(path) in (md5, None)
        return os.path.lexists(path)  # Another package has taken it over.

    times = {path: time for path, time in wanted["times"].items() if path in listed}
    is_whole = all(has(path, md5) for path, md5 in wanted["files"].items())
    return is_whole and not _was_repacked(name, times, noted)


def _was_repacked(name: str, times: Dict[str, int], conffiles: Container[str]) -> bool:
    """Says whether dpkg unpacked a file that differs from the package's own list of checksums."""
    # Such a file has an unexpected date from before the unpacking. An edit would be later.
    if not times:
        return False
    unpacked = os.stat(_info_path(name, "md5sums")).st_ctime
    dates = {path: os.stat(path).st_mtime for path in times if os.path.isfile(path)}
    suspects = [p for p, date in dates.items() if times[p] != int(date) and date < unpacked]
    if not suspects:
        return False
    vouched = _read_md5sums(_info(name, "md5sums"))
    diverted = system.output_of(["dpkg-divert", "--list"])
    return any(
        path not in conffiles
        and f" of {path} to " not in diverted
        and md5_at(path) != vouched[path]
        for path in suspects
    )


def _read_md5sums(text: str) -> Dict[str, str]:
    return {_absolute(line[34:]): line[:32] for line in text.splitlines()}


def own_name(name: str) -> str:
    """Returns the name of a package's files in `info`, which has `:ARCH` under Multi-Arch."""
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


def md5_at(path: str) -> Optional[str]:
    try:
        with open(path, "rb") as stream:
            return _md5(stream)
    except FileNotFoundError:
        return None


def _members(path: str, part: str) -> Dict[str, Tuple[str, int]]:
    """Returns the checksum and the date of each file in one of the archive's two parts."""
    found: Dict[str, Tuple[str, int]] = {}
    with subprocess.Popen(["dpkg-deb", part, path], stdout=subprocess.PIPE) as unpacker:
        try:
            with tarfile.open(fileobj=unpacker.stdout, mode="r|", encoding="utf-8") as archive:
                for member in archive:
                    name = _absolute(member.name)
                    if member.islnk():
                        found[name] = found[_absolute(member.linkname)]
                    elif member.isfile():
                        found[name] = _md5(archive.extractfile(member)), int(member.mtime)
        except tarfile.TarError:
            raise WorkerError("the archive is corrupt") from None
    return found


def _absolute(name: str) -> str:
    return os.path.normpath(os.path.join("/", name))


def _md5(stream: Optional[IO[bytes]]) -> str:
    """Uses MD5, which is all that dpkg keeps. The archive is authenticated in another way."""
    assert stream is not None
    return hex_digest(stream, hashlib.md5(**_NOT_FOR_SECURITY))
