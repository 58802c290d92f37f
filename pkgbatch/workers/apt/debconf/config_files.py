"""This module reads the files in which a package may keep an answer, and looks for it there."""

import hashlib
import os
import re
import stat
from contextlib import suppress
from typing import Dict, Iterable, Iterator, List, NamedTuple, Sequence, Set, Tuple

from pkgbatch.workers.apt.debconf.client import decoded, encoded
from pkgbatch.workers.apt.debconf.control_files import DebPackage
from pkgbatch.workers.runtime import system

_PATH = re.compile(r"""(?:^|[\s"'=<>(}]|\$DPKG_ROOT)((?:/[\w.+@-]+){2,})""")
# A change under these paths says nothing about an answer.
_VOLATILE = re.compile(
    r"/(dev|proc|sys|run|var/(run|lock|log|backups|cache|lib/dpkg|lib/ucf))(/|$)"
)
_COPY = re.compile(r"(\.(ucf|dpkg)-\w+|\.(bak|old|new)|~)$")
_LARGEST = 2**18


class FileState(NamedTuple):
    """Holds a file's mode, owners and capabilities, and the start of its text."""

    attributes: object
    text: bytes


FileStates = Dict[str, FileState]


def named_by(package: DebPackage, *scripts: str) -> List[str]:
    """Returns the absolute paths that these scripts of the package mention outside comments."""
    lines = (line for script in scripts for line in package.text(script).splitlines())
    code = (line for line in lines if "/" in line and not line.lstrip().startswith("#"))
    paths = {path for line in code for path in _PATH.findall(line)}
    return sorted(path for path in paths if not _VOLATILE.match(path))


def consulted_by(package: DebPackage) -> List[str]:
    """Returns the paths under /etc that the package's config script names."""
    return [path for path in named_by(package, "config") if path.startswith("/etc/")]


def settings_of(package: DebPackage) -> Set[str]:
    """Returns the files that the package's scripts name, and those in folders that they name."""
    paths = set(named_by(package, "config", "postinst"))
    paths = {path for path in paths if not re.match(r"/(usr(?!/local/etc)|s?bin|lib)/", path)}
    for folder in filter(os.path.isdir, sorted(paths)):
        with suppress(OSError):
            paths.update(os.path.join(folder, name) for name in os.listdir(folder))
    return {path for path in paths if not _COPY.search(path)}


def data_file_lines(package: DebPackage) -> Set[str]:
    """Returns the lines of the data files that the postinst names, such as the list of locales."""
    paths = [path for path in named_by(package, "postinst") if path.startswith("/usr/share/")]
    return {line.strip() for path in paths for line in decoded(package.data(path)).splitlines()}


def kept_by_ucf(package: DebPackage) -> List[str]:
    """Returns the package's files that ucf will not replace, since they have been edited."""
    registered = [path for owner, path in _ucf_table("registry") if owner == package.name]
    # If the config script reads some of them, the others have no bearing on an answer.
    relevant = set(registered).intersection(consulted_by(package)) or set(registered)
    sums = {path: digest for digest, path in _ucf_table("hashfile") if path in relevant}
    found = read(sums)
    return sorted(path for path in found if hashlib.md5(found[path].text).hexdigest() != sums[path])


def _ucf_table(name: str) -> List[Tuple[str, str]]:
    text = decoded(system.contents_of(f"/var/lib/ucf/{name}"))
    return re.findall(r"(?m)^(\S+)[ \t]+(\S+)", text)


def is_private(path: str) -> bool:
    """Says whether an ordinary user would be refused this file, or the way to it."""
    try:
        mode = os.stat(path).st_mode
    except PermissionError:
        return True
    except OSError:
        return False
    parent = os.path.dirname(path)
    needed = stat.S_IXOTH if stat.S_ISDIR(mode) else stat.S_IROTH
    return not mode & needed or (parent != path and is_private(parent))


def fingerprint(packages: Sequence[DebPackage]) -> str:
    """Returns a text that changes with the packages' versions, and with the files they name."""
    facts: List[object] = [package.version for package in packages]
    for package in packages:
        for path in named_by(package, "config", "postinst"):
            if path.startswith("/etc/") and os.path.isfile(path) and not is_private(path):
                facts.append((path, os.stat(path).st_mtime))
    return repr(facts)


def snapshot(packages: Sequence[DebPackage]) -> FileStates:
    """Reads /etc, the files that the scripts name, and the modes of the packages' own files."""
    readable = set(_under("/etc")).union(*map(settings_of, packages))
    shipped = {path for package in packages for path in package.text("list").splitlines()}
    return {**read(shipped - readable, with_text=False), **read(readable)}


def read(paths: Iterable[str], with_text: bool = True) -> FileStates:
    files = {}
    for path in paths:
        with suppress(OSError):
            files[path] = _read(path, with_text)
    return files


def _under(top: str) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        yield from (os.path.join(folder, name) for name in folders + names)


def _read(path: str, with_text: bool) -> FileState:
    status = os.lstat(path)
    text = b""
    capabilities = b""
    if stat.S_ISLNK(status.st_mode):
        text = os.fsencode(os.readlink(path))
    elif stat.S_ISREG(status.st_mode):
        with suppress(OSError):
            capabilities = os.getxattr(path, "security.capability")
        if with_text:
            with open(path, "rb") as stream:
                text = stream.read(_LARGEST)
    return FileState((status.st_mode, status.st_uid, status.st_gid, capabilities), text)


def changed(before: FileStates, after: FileStates) -> Set[str]:
    """Returns the paths that differ, without backups, and without logs that only grew."""

    def is_log(path: str) -> bool:
        old, new = before.get(path), after.get(path)
        grown = old and new and old.text and new.text != old.text and new.text.startswith(old.text)
        return bool(grown) and not path.startswith("/etc/")

    differing = (path for path in {*before, *after} if before.get(path) != after.get(path))
    return {path for path in differing if not is_log(path) and not _COPY.search(path)}


def paths_holding(
    value: str, files: FileStates, paths: Iterable[str], alone: bool = False
) -> List[str]:
    """Returns a path for each line, other than a comment, that has the value as a whole word.

    With `alone`, the line has nothing else but the name of a setting.
    """
    if not value:
        return []
    word = re.escape(encoded(value))
    if alone:
        pattern = rb"""(?m)^[ \t]*(?:[\w.-]+[ \t=:]+)?["']?""" + word + rb"""["'; \t]*$"""
    else:
        pattern = rb"(?m)^(?![ \t]*#).*(?<![\w.-])" + word + rb"(?![\w.-])"
    texts = {path: files[path].text for path in paths if path in files}
    return sorted(path for path, text in texts.items() for _ in re.finditer(pattern, text))
