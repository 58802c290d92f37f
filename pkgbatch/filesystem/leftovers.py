"""This module makes drafts and private folders, which the next run removes after a kill.

Before one is made, a note in /var/tmp says where it will be. The note is locked for as long as any
process needs what it names, so an unlocked note is a dead run's.
"""

import binascii
import fcntl
import os
import re
import shutil
import stat
from contextlib import contextmanager

MYPY = False
if MYPY:
    from typing import Iterator, Optional

# A note shows only the first half of the name, so nobody can take the name before its maker does.
_NAME = re.compile(r"\.?pkgbatch-([0-9a-f]{16})[0-9a-f]{16}~?$")
_NOTE = re.compile(r"pkgbatch-[0-9a-f]{16}\.note$")


class Temporary(object):
    """This is an unpredictable path, at which the caller makes a file or a folder."""

    def __init__(self, folder, pattern):
        # type: (str, str) -> None
        token = str(binascii.hexlify(os.urandom(16)).decode())
        self.path = os.path.join(os.path.abspath(folder), pattern % token)
        self._note = _leave_note(self.path)

    def __enter__(self):
        # type: () -> str
        return self.path

    def __exit__(self, *_exception):
        # type: (object) -> None
        self.remove()

    def remove(self):
        # type: () -> None
        _remove(self.path)
        if self._note is not None:
            _remove(_note_of(self.path))
            os.close(self._note)
            self._note = None


def draft_for(path):
    # type: (str) -> Temporary
    """Returns a path beside this one. apt silently passes over a name that ends in ~."""
    return Temporary(os.path.dirname(path), ".pkgbatch-%s~")


def private_folder():
    # type: () -> Temporary
    """Makes a folder, outside /tmp if it can: that is often in memory, and archives are large."""
    chosen = os.path.abspath(os.environ.get("TMPDIR") or _shared_folder())
    usable = os.path.isdir(chosen) and os.access(chosen, os.W_OK)
    folder = Temporary(chosen if usable else _shared_folder(), "pkgbatch-%s")
    try:
        os.mkdir(folder.path, 0o700)
        os.chmod(folder.path, 0o700)
    except OSError:
        folder.remove()
        raise
    return folder


def keep_while_alive(path):
    # type: (str) -> None
    """Keeps the client's folder for a worker, which may have to finish a transaction alone."""
    with _if_possible():
        fcntl.flock(_open(_note_of(path), os.O_RDONLY), fcntl.LOCK_SH)


def clear():
    # type: () -> bool
    """Removes what this user's dead runs left, and returns whether a living one has anything."""
    folder = _shared_folder()
    living = False
    with _if_possible():
        for name in filter(_NOTE.match, os.listdir(folder)):
            with _if_possible():
                living |= not _clear_unless_locked(os.path.join(folder, name))
    return living


def _clear_unless_locked(note):
    # type: (str) -> bool
    """Returns false if the note is locked. It ignores other users' notes, which may be forged."""
    with os.fdopen(_open(note, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
        found = os.fstat(stream.fileno())
        if not stat.S_ISREG(found.st_mode) or found.st_uid != os.geteuid():
            return True
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except EnvironmentError:
            return False
        path = os.fsdecode(stream.read(2**13))
        if _note_of(path) == note:
            _remove(path)
        os.unlink(note)
    return True


def _leave_note(path):
    # type: (str) -> Optional[int]
    """Returns the locked note or None, since a full or read-only /var/tmp must not fail a write."""
    with _if_possible():
        while True:
            descriptor = _open(_note_of(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            with _if_possible():
                fcntl.flock(descriptor, fcntl.LOCK_SH)
                os.write(descriptor, path if isinstance(path, bytes) else _encoded(path))
            if os.fstat(descriptor).st_nlink:
                return descriptor
            os.close(descriptor)  # Another run cleared it before it was locked.
    return None


def _remove(path):
    # type: (str) -> None
    """Removes a file or a folder. `rmtree` follows no link, even one planted while it works."""
    with _if_possible():
        found = os.lstat(path)
        if not stat.S_ISDIR(found.st_mode):
            os.unlink(path)
        elif found.st_uid == os.geteuid():
            shutil.rmtree(path, ignore_errors=True)


def _note_of(path):
    # type: (str) -> str
    ours = _NAME.match(os.path.basename(path))
    return os.path.join(_shared_folder(), "pkgbatch-%s.note" % ours.group(1)) if ours else ""


def _shared_folder():
    # type: () -> str
    return "/var/tmp" if os.access("/var/tmp", os.W_OK) else "/tmp"


def _open(path, flags):
    # type: (str, int) -> int
    descriptor = os.open(path, flags | os.O_NOFOLLOW, 0o600)
    fcntl.fcntl(descriptor, fcntl.F_SETFD, fcntl.FD_CLOEXEC)  # A daemon must not inherit the lock.
    return descriptor


def _encoded(path):
    # type: (str) -> bytes
    return os.fsencode(path) if hasattr(os, "fsencode") else path.encode("utf-8")


@contextmanager
def _if_possible():
    # type: () -> Iterator[None]
    try:
        yield
    except EnvironmentError:
        pass
