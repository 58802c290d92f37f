"""A `Disk` shows the host's repository files, with changes that are only proposed or simulated."""

from __future__ import annotations

import hashlib
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Optional

from pkgbatch.features.repositories import keys
from pkgbatch.filesystem import files
from pkgbatch.plan.urls import has_credentials
from pkgbatch.protocol.records import OWN_MARK, Layout

Changes = Mapping[Path, Optional[str]]
"""Maps each file to its new text, or to None if it goes."""

_OWN_START = re.compile(rf"(# |-----BEGIN.*\nComment: ){OWN_MARK}")
_LOGIN = re.compile(r"^(?:machine |username=|password=)", re.MULTILINE)
_FOLDERS = {
    "sources": files.PRIVATE_FOLDER,
    "logins": files.PRIVATE_FOLDER,
    "pins": files.PUBLIC_FOLDER,
    "keys": files.PUBLIC_FOLDER,  # apt checks signatures as its download user.
}
"""A private copy has these folders, with these modes."""


class Disk:
    """This view of the files reads `changes` in place of what the host has."""

    def __init__(self, layout: Layout, changes: Changes | None = None) -> None:
        self.layout = layout
        self.changes = changes or {}

    def changed(self, changes: Changes) -> Disk:
        return Disk(self.layout, {**self.changes, **changes})

    def read(self, path: Path) -> str | None:
        if path in self.changes:
            return self.changes[path]
        try:
            return path.read_text("utf-8", "surrogateescape")
        except FileNotFoundError:
            return None

    def own(self, path: Path) -> str:
        """Returns the text of a file that pkgbatch wrote, and nothing for any other."""
        text = self.read(path) or ""
        return text if _OWN_START.match(text) else ""

    def is_foreign(self, path: Path) -> bool:
        return self.read(path) is not None and not self.own(path)

    def keys_in(self, path: Path) -> keys.Keys:
        """A file that is missing, or is no keyring, has none."""
        with suppress(OSError, ValueError):
            staged = path in self.changes
            return keys.read((self.changes[path] or "").encode() if staged else path.read_bytes())
        return {}

    def texts(self, folder: str, *endings: str) -> dict[Path, str]:
        """Returns the files in the order in which the manager reads them."""
        staged = [path for path in self.changes if path.parent == Path(folder)]
        texts = {}
        for path in sorted({*Path(folder).glob("*"), *staged}):
            # The manager passes over these too, and its load says so.
            with suppress(PermissionError, IsADirectoryError):
                if path.name.endswith(endings) and (text := self.read(path)) is not None:
                    texts[path] = text
        return texts

    def differences(self, earlier: Disk) -> Changes:
        """A file that others can read, though it has credentials, differs too."""
        return {
            path: text
            for path, text in self.changes.items()
            if earlier.read(path) != text or (text and earlier.exposes(path, text))
        }

    def exposes(self, path: Path, text: str) -> bool:
        """Tells whether the text has credentials, and others can read the host's file of it."""
        is_private = path not in self.changes and _mode_for(text) == files.PRIVATE
        return is_private and bool(path.stat().st_mode & 0o007)

    def lay_out(self, root: Path) -> Layout:
        """Writes the view to a private folder, for the manager to read in place of the host's."""
        real = self.layout
        copy = real._replace(**{name: str(root / name) for name in _FOLDERS})
        copies = {}
        for name, mode in _FOLDERS.items():
            files.make_folder(getattr(copy, name), mode)
            if original := getattr(real, name):
                copies[Path(original)] = getattr(copy, name)
                if name != "keys":
                    _copy_files(original, getattr(copy, name))
        moved = {}
        for path, text in self.changes.items():
            folder = copies[path.parent]
            _put(Path(folder, path.name), text)
            if folder == copy.keys and text != Disk(real).read(path):
                moved[str(path)] = str(Path(folder, path.name))
        for path, text in Disk(copy).texts(copy.sources, "").items():
            redirected = _with_paths(text, moved)
            if redirected != text:
                _put(path, redirected)
        return copy

    def with_real_paths(self, message: str, copy: Layout) -> str:
        """A message about a private copy is of use only if it names the host's files."""
        for name in _FOLDERS:
            message = message.replace(getattr(copy, name), getattr(self.layout, name).rstrip("/"))
        return message


def _with_paths(text: str, moved: Mapping[str, str]) -> str:
    for old, new in moved.items():
        text = re.sub(rf"{re.escape(old)}(?![\w.-])", new.replace("\\", r"\\"), text)
    return text


def _copy_files(original: str, folder: str) -> None:
    for path in Path(original).glob("*"):
        with suppress(IsADirectoryError, FileNotFoundError):
            try:
                shutil.copy(path, folder)
            except PermissionError:  # The manager must find it unreadable too, and not absent.
                Path(folder, path.name).symlink_to(path)


def write(changes: Changes) -> None:
    """If one file cannot be written, the others are put back."""
    old = {path: (path.read_bytes(), _mode_of(path)) for path in changes if path.is_file()}
    # A source is written after its other files, and removed before them.
    order = sorted(changes, key=lambda path: (changes[path] is None) != _is_source(path))
    done = []
    try:
        for path in order:
            _put(path, changes[path])
            done.append(path)
    except OSError:
        for path in done:
            if path in old:
                files.write(str(path), *old[path])
            else:
                path.unlink(missing_ok=True)
        raise


def _is_source(path: Path) -> bool:
    return path.suffix in (".sources", ".repo")


def copy_name(path: Path) -> Path:
    """A copy has an ending that the managers pass over, and never replaces a different one."""
    return path.with_name(f"{path.name}.{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.bak")


def keep_a_copy(path: Path) -> None:
    files.write(str(copy_name(path)), path.read_bytes(), _mode_of(path))


def _put(path: Path, text: str | None) -> None:
    if text is None:
        path.unlink(missing_ok=True)
        return
    files.make_folder(str(path.parent), files.PUBLIC_FOLDER)
    files.write(str(path), text.encode("utf-8", "surrogateescape"), _mode_for(text))


def _mode_for(text: str) -> int:
    return files.PRIVATE if _LOGIN.search(text) or has_credentials(text) else files.PUBLIC


def _mode_of(path: Path) -> int:
    return path.stat().st_mode & 0o777
