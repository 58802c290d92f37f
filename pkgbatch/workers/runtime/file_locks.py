"""This module takes the POSIX record locks of dpkg, apt, rpm and dnf5, and finds their holders."""

import errno
import fcntl
import os
import re
import struct

from pkgbatch.workers.replies import LockHeld

MYPY = False
if MYPY:
    from typing import Dict, Optional

_FLOCK = "hhqqi"

_held = {}  # type: Dict[str, int]


def take(path, mode=0o640):
    # type: (str, int) -> None
    """Holds the lock until `drop` or the worker's end. It raises `LockHeld` and never waits."""
    if path in _held:
        return
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, mode)
    fcntl.fcntl(descriptor, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except EnvironmentError as error:
        os.close(descriptor)
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        raise held_by(path, holder(path))
    _held[path] = descriptor


def drop(path):
    # type: (str) -> None
    os.close(_held.pop(path))


def require_free(path):
    # type: (str) -> None
    """Raises `LockHeld` if another process has a lock that the native tool is about to take."""
    pid = holder(path)
    if pid is not None:
        raise held_by(path, pid)


def holder(path):
    # type: (str) -> Optional[int]
    """Returns the id of another process that has the lock, if there is one."""
    if path in _held:  # Closing any descriptor of the file would release our lock.
        return None
    try:
        with open(path, "rb") as lock:
            probe = struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0).ljust(32, b"\0")
            found = struct.unpack_from(_FLOCK, fcntl.fcntl(lock, fcntl.F_GETLK, probe))
    except EnvironmentError as error:
        return _listed_holder(path) if error.errno == errno.EACCES else None
    return None if found[0] == fcntl.F_UNLCK else int(found[4])


def _listed_holder(path):
    # type: (str) -> Optional[int]
    """Looks in /proc/locks, which any user may read."""
    # Only the inode is compared, since on btrfs and overlays the device differs from `stat`'s.
    try:
        pattern = r"^\d+: POSIX +\w+ +WRITE (\d+) \w+:\w+:%d " % os.stat(path).st_ino
        with open("/proc/locks") as listing:
            found = re.search(pattern, listing.read(), re.MULTILINE)
    except EnvironmentError:
        return None
    return int(found.group(1)) if found else None


def held_by(path, pid):
    # type: (str, Optional[int]) -> LockHeld
    """Returns the error that says who holds a lock."""
    try:
        # Only the program's name is shown, since a command line may carry credentials.
        with open("/proc/{}/stat".format(pid), "rb") as stream:
            name, _, rest = (
                stream.read().decode("utf-8", "replace").partition("(")[2].rpartition(")")
            )
        who = "%s (pid %s)" % (name, pid)
        if rest.startswith(" Z"):  # dnf's pid files outlive such a process.
            who += ", which is dead, but which its parent or the container's init has not reaped"
    except EnvironmentError:
        who = "pid {}".format(pid) if pid and pid > 0 else "another process"
    return LockHeld("%s is held by %s" % (path, who))
