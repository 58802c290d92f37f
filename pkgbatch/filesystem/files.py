"""The client and the workers write every file and make every folder through this module.

Readers see the old contents or the new, and no mode depends on the caller's umask.
"""

import errno
import fcntl
import os
import stat
from contextlib import contextmanager

from pkgbatch.filesystem import leftovers

MYPY = False
if MYPY:
    from typing import IO, Any, Callable, Iterator, Optional

PRIVATE, PUBLIC = 0o600, 0o644
PRIVATE_FOLDER, PUBLIC_FOLDER = 0o700, 0o755
# A file may be ours to write and not to replace, as when it is mounted on its own or is another's.
_IRREPLACEABLE = (errno.EBUSY, errno.EROFS, errno.EACCES, errno.EPERM, errno.EINVAL)


def write(path, data, mode):
    # type: (str, bytes, int) -> None
    """Writes a file of our own. It gets exactly this mode, and a link of that name is replaced."""
    with writing(path, mode) as stream:
        stream.write(data)


@contextmanager
def writing(path, mode):
    # type: (str, int) -> Iterator[IO[bytes]]
    """Acts as `write`, for contents that come in parts. An exception leaves the old file."""
    found = _status(os.lstat, path)
    is_device = found and not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode))
    with open(path, "ab") if is_device else _replacing(path, mode) as stream:
        yield stream


def rewrite(path, data, mode):
    # type: (str, bytes, int) -> None
    """Writes a user's or the host's file. A link is followed, and only a new file gets `mode`."""
    # The kernel refuses a stranger's link in /tmp, as realpath would not.
    found = _status(os.stat, path)
    if found and is_stream(path):
        descriptor = _inherited(found)
        with open(path, "ab") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as out:
            out.write(data)
        return
    path = os.path.realpath(path)
    try:
        with _replacing(path, stat.S_IMODE(found.st_mode) if found else mode) as draft:
            if found:
                _take_attributes(draft.fileno(), path, found)
            draft.write(data)
    except EnvironmentError as error:
        if not found or error.errno not in _IRREPLACEABLE:
            raise
        _overwrite(path, data, found.st_size)


def is_stream(path):
    # type: (str) -> bool
    """Tells whether it is a device, a pipe, or a file that the caller redirected output to."""
    found = _status(os.stat, path)
    if not found or stat.S_ISDIR(found.st_mode):
        return False
    return not stat.S_ISREG(found.st_mode) or _inherited(found) is not None


def make_folder(path, mode):
    # type: (str, int) -> None
    """Makes a folder unless it exists. Missing parents are made public, as the managers need."""
    path = os.path.abspath(path)
    if os.path.isdir(path):
        return
    make_folder(os.path.dirname(path), PUBLIC_FOLDER)
    mask = os.umask(0o022)  # A chmod afterwards could be lost to a kill.
    try:
        os.mkdir(path, mode)
    except OSError:
        if not os.path.isdir(path):
            raise
    finally:
        os.umask(mask)


def hex_digest(stream, digest, copy=None):
    # type: (IO[bytes], Any, Optional[IO[bytes]]) -> str
    """Feeds the rest of the stream to a `hashlib` object, and writes each block to `copy` too."""
    for block in iter(lambda: stream.read(2**20), b""):
        digest.update(block)
        if copy:
            copy.write(block)
    return str(digest.hexdigest())


def checksum_of(path, algorithm="sha256"):
    # type: (str, str) -> str
    """Returns a file's checksum in the form `sha256:...`."""
    import hashlib  # It loads OpenSSL, which most runs do not need.

    with open(path, "rb") as stream:
        return "%s:%s" % (algorithm, hex_digest(stream, hashlib.new(algorithm)))


@contextmanager
def _replacing(path, mode):
    # type: (str, int) -> Iterator[IO[bytes]]
    with leftovers.draft_for(path) as draft:
        try:
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path)
        with os.fdopen(descriptor, "wb") as stream:
            yield stream
            stream.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.rename(draft, path)


def _take_attributes(draft, path, original):
    # type: (int, str, os.stat_result) -> None
    """Copies the owner, the access list and the SELinux label. Python 2 copies only the owner."""
    os.fchown(draft, original.st_uid, original.st_gid)
    if not hasattr(os, "getxattr"):
        return
    for name in ("system.posix_acl_access", "security.selinux"):
        try:
            os.setxattr(draft, name, os.getxattr(path, name))
        except OSError as error:
            if error.errno not in (errno.ENODATA, errno.ENOTSUP):
                raise


def _overwrite(path, data, size):
    # type: (str, bytes, int) -> None
    """Writes in place. The file grows first, so a full disk shows before any old byte is lost."""
    with open(path, "r+b", 0) as stream:
        try:
            _write_at(stream, size, data[size:])
        except EnvironmentError:
            stream.truncate(size)
            raise
        _write_at(stream, 0, data[:size])
        stream.truncate(len(data))


def _write_at(stream, offset, data):
    # type: (IO[bytes], int, bytes) -> None
    stream.seek(offset)
    while data:
        data = data[os.write(stream.fileno(), data) :]


def _inherited(found):
    # type: (os.stat_result) -> Optional[int]
    """Returns the descriptor that we were given for this file, which knows where to go on."""
    if not os.path.isdir("/dev/fd"):
        return None
    for descriptor in sorted(map(int, os.listdir("/dev/fd"))):
        try:
            if (
                os.path.samestat(os.fstat(descriptor), found)
                and not fcntl.fcntl(descriptor, fcntl.F_GETFD) & fcntl.FD_CLOEXEC
                and fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR)
            ):
                return descriptor
        except EnvironmentError:
            continue  # This was the listing's own descriptor.
    return None


def _status(look, path):
    # type: (Callable[[str], os.stat_result], str) -> Optional[os.stat_result]
    try:
        return look(path)
    except OSError as error:
        if error.errno != errno.ENOENT:
            raise
    return None
