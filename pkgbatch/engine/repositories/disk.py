"""The host's repository files, with changes that are only proposed, or only simulated."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Optional

from pkgbatch.engine.repositories import keys
from pkgbatch.workers.protocol import OWN_MARK, Layout
from pkgbatch.workers.runtime.system import replace_file

Changes = Mapping[Path, Optional[str]]
"""The new text of each file, or None for one that goes."""

_OWN_START = re.compile(rf"(# |-----BEGIN.*\nComment: ){OWN_MARK}")


class Disk:
    """A view of the files that reads `changes` in place of what the host has."""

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
        return {path: text for path, text in self.changes.items() if earlier.read(path) != text}

    def lay_out(self, root: Path) -> Layout:
        """Writes the view to a private folder, for the manager to read in place of the host's."""
        real = self.layout
        copy = real._replace(**{name: str(root / name) for name in ("sources", "pins", "keys")})
        for folder in (copy.sources, copy.pins, copy.keys):
            _make_folder(Path(folder))
        for original, folder in ((real.sources, copy.sources), (real.pins, copy.pins)):
            if original:
                _copy_files(original, folder)
        moved = {}
        for path, text in self.changes.items():
            folder = {Path(real.sources): copy.sources, Path(real.keys): copy.keys}.get(
                path.parent, copy.pins
            )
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
        for name in ("sources", "pins", "keys"):
            message = message.replace(getattr(copy, name), getattr(self.layout, name).rstrip("/"))
        return message


def _with_paths(text: str, moved: Mapping[str, str]) -> str:
    for old, new in moved.items():
        text = re.sub(rf"{re.escape(old)}(?![\w.-])", new.replace("\\", r"\\"), text)
    return text


def _copy_files(original: str, folder: str) -> None:
    for path in Path(original).glob("*"):
        with suppress(PermissionError, IsADirectoryError, FileNotFoundError):
            shutil.copy(path, folder)


def write(changes: Changes) -> None:
    """If one file cannot be written, the others are put back."""
    old = {path: path.read_bytes() for path in changes if path.is_file()}
    # A source is written after its key and its pin, and removed before them.
    order = sorted(changes, key=lambda path: (changes[path] is None) != _is_source(path))
    done = []
    try:
        for path in order:
            _put(path, changes[path])
            done.append(path)
    except OSError:
        for path in done:
            _put(path, old[path].decode("utf-8", "surrogateescape") if path in old else None)
        raise


def _is_source(path: Path) -> bool:
    return path.suffix in (".sources", ".repo")


def copy_name(path: Path) -> Path:
    """A copy has an ending that the managers pass over, and never replaces a different one."""
    return path.with_name(f"{path.name}.{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.bak")


def keep_a_copy(path: Path) -> None:
    replace_file(str(copy_name(path)), path.read_bytes(), path.stat().st_mode & 0o777)


def _put(path: Path, text: str | None) -> None:
    if text is None:
        path.unlink(missing_ok=True)
        return
    _make_folder(path.parent)
    has_password = re.search(r"://[^/\s]*:[^/\s]*@", text)
    replace_file(
        str(path), text.encode("utf-8", "surrogateescape"), 0o600 if has_password else 0o644
    )


def _make_folder(path: Path) -> None:
    """The manager's download user must be able to enter it, whatever the caller's umask."""
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir()
        os.chmod(path, 0o755)
