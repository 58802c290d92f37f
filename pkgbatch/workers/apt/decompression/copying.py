"""This module makes a copy of one .deb in which the data member is not compressed."""

import hashlib
import os
import subprocess
from contextlib import suppress
from typing import IO

from pkgbatch.filesystem.files import hex_digest
from pkgbatch.workers.apt.decompression.archive import Archive

_MAGIC = b"!<arch>\n"
_HEADER = 60
_SIZE = slice(48, 58)
_MAX_CONTROL = 2**24


def use_idle_time_only() -> None:
    os.nice(19)
    with suppress(OSError):  # A sandbox may forbid it.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def make(archive: Archive, path: str) -> bool:
    """Returns false if anything is amiss. dpkg then gets the original, and says what is wrong."""
    draft = f"{path}.{os.getpid()}.draft"
    with suppress(OSError, ValueError):
        with open(archive.original, "rb") as original, open(draft, "wb") as copy:
            if hex_digest(original, hashlib.sha256()) != archive.sha256:
                raise ValueError
            original.seek(0)
            _rewrite(original, copy, archive.limit)
        os.rename(draft, path)
        return True
    with suppress(FileNotFoundError):
        os.unlink(draft)
    return False


def _rewrite(original: IO[bytes], copy: IO[bytes], limit: int) -> None:
    """Copies an ar archive of the usual three members. Any other, such as a signature, raises."""
    if original.read(len(_MAGIC)) != _MAGIC:
        raise ValueError
    copy.write(_MAGIC)
    for name in (b"debian-binary", b"control.tar"):
        header = original.read(_HEADER)
        size = _padded(header, name)
        if not 0 <= size <= _MAX_CONTROL:
            raise ValueError
        copy.write(header + original.read(size))
    header = original.read(_HEADER)
    if original.tell() + _padded(header, b"data.tar.") < os.fstat(original.fileno()).st_size:
        raise ValueError
    start = copy.tell()
    copy.write(header)
    size = _copy_data(original, copy, limit)
    copy.write(b"\n" * (size % 2))
    copy.seek(start)
    copy.write(b"data.tar".ljust(16) + header[16 : _SIZE.start] + str(size).encode().ljust(10))


def _padded(header: bytes, name: bytes) -> int:
    """Returns the padded size of the member with this header, which must have this name."""
    if not header.startswith(name):
        raise ValueError
    return int(header[_SIZE]) + int(header[_SIZE]) % 2


def _copy_data(original: IO[bytes], copy: IO[bytes], limit: int) -> int:
    """Lets dpkg-deb decompress the very file that was hashed, and returns the data's size."""
    copy.flush()
    start = copy.tell()
    descriptor = original.fileno()
    bounded = ["prlimit", f"--fsize={limit}", "--core=0"]
    code = subprocess.call(
        [*bounded, "dpkg-deb", "--fsys-tarfile", f"/dev/fd/{descriptor}"],
        stdout=copy,
        stderr=subprocess.DEVNULL,
        pass_fds=[descriptor],
        env={**os.environ, "DPKG_DEB_THREADS_MAX": "1"},
    )
    if code:
        raise ValueError
    return copy.seek(0, os.SEEK_END) - start
