"""Copies of archives with their data decompressed, made on idle cores.

About half of dpkg's time on a real server is xz, which it runs for one archive at a time.
"""

import hashlib
import os
import subprocess
import threading
import time
from contextlib import suppress
from typing import IO, Callable, List, NamedTuple, Optional, Sequence

_MAGIC = b"!<arch>\n"
_HEADER = 60
_SIZE = slice(48, 58)
_MAX_CONTROL = 2**24
_MAX_THREADS = 4
_POLL_SECONDS = 0.02


class Job(NamedTuple):
    original: str
    """It may not have been downloaded yet."""
    sha256: str
    copy: str
    limit: int
    """The most bytes that the copy may take."""
    file_lists: Sequence[str]
    """dpkg writes one of these once it has unpacked the package."""


def work_through(jobs: List[Job], is_wanted: Callable[[], bool]) -> None:
    """For a process of its own, with the jobs in the order in which dpkg will unpack them.

    It starts from the far end, and stops where it meets dpkg, so that little is done twice.
    """
    os.nice(19)
    waiting, turn = jobs[::-1], threading.Lock()
    started = time.time()

    def take() -> Optional[Job]:
        with turn:
            while waiting and is_wanted():
                for job in (job for job in waiting if os.path.exists(job.original)):
                    waiting.remove(job)
                    return job
                time.sleep(_POLL_SECONDS)
        return None

    def work() -> None:
        for job in iter(take, None):
            if any(os.stat(p).st_mtime > started for p in filter(os.path.exists, job.file_lists)):
                return
            _try(job)

    count = min(len(os.sched_getaffinity(0)) - 1, _MAX_THREADS)
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _try(job: Job) -> None:
    """If anything is amiss, dpkg gets the original, and says what is wrong with it."""
    draft = f"{job.copy}.draft"
    try:
        with open(job.original, "rb") as original, open(draft, "wb") as copy:
            if _sha256(original) == job.sha256:
                _rewrite(original, copy, job.limit)
                copy.flush()
                os.rename(draft, job.copy)
    except (OSError, ValueError):
        pass
    with suppress(FileNotFoundError):
        os.unlink(draft)


def _sha256(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    for block in iter(lambda: stream.read(2**20), b""):
        digest.update(block)
    stream.seek(0)
    return digest.hexdigest()


def _rewrite(original: IO[bytes], copy: IO[bytes], limit: int) -> None:
    """An ar archive of the usual three members. With any other, such as a signature, it raises."""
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
    if not header.startswith(name):
        raise ValueError
    return int(header[_SIZE]) + int(header[_SIZE]) % 2


def _copy_data(original: IO[bytes], copy: IO[bytes], limit: int) -> int:
    """dpkg-deb knows every compression that dpkg does. It reads the file that was hashed."""
    copy.flush()
    start, descriptor = copy.tell(), original.fileno()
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
