"""This module has the helpers for child processes and files that every worker uses."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

from pkgbatch.workers.replies import WorkerError, tail
from pkgbatch.workers.runtime import channel, file_locks, lifeline

MYPY = False
if MYPY:
    from typing import IO, Callable, Dict, Iterable, Iterator, List, Mapping, Optional, Sequence

    from pkgbatch.protocol.records import Folders


def output_of(command, stdin=None):
    # type: (Sequence[str], Optional[IO[bytes]]) -> str
    """Returns what a command prints. If it fails, the error has the end of its complaint."""
    return started(command, stdin)()


def started(command, stdin=None):
    # type: (Sequence[str], Optional[IO[bytes]]) -> Callable[[], str]
    """Starts a command, and returns a function that waits for it as `output_of` does."""
    child = subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def output():
        # type: () -> str
        out, err = child.communicate()
        if child.returncode:
            cause = (err or out).decode("utf-8", "replace").strip()
            raise WorkerError(tail(cause) or "{} failed".format(command[0]))
        return out.decode("utf-8", "replace")

    return output


def succeeds(command):
    # type: (Sequence[str]) -> bool
    with open(os.devnull, "wb") as nowhere:
        return subprocess.call(command, stdout=nowhere, stderr=nowhere) == 0


@contextmanager
def environment(variables):
    # type: (Mapping[str, Optional[str]]) -> Iterator[None]
    """Sets environment variables within the block. A value of None unsets one."""
    saved = dict(os.environ)
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(saved)


def contents_of(path):
    # type: (str) -> bytes
    """Returns a file's bytes, or none if it cannot be read."""
    try:
        with open(path, "rb") as stream:
            return stream.read()
    except EnvironmentError:
        return b""


def unreadable(paths):
    # type: (Iterable[str]) -> List[str]
    return [path for path in paths if os.path.exists(path) and not os.access(path, os.R_OK)]


def safe_links(paths, folder, ending):
    # type: (Iterable[str], str, str) -> Dict[str, str]
    """Maps each file to a link, since the managers go by a file's ending and expand its name."""
    links = {}
    for number, path in enumerate(sorted(paths)):
        links[path] = os.path.join(folder, "%d-%d%s" % (os.getpid(), number, ending))
        if not os.path.lexists(links[path]):
            os.symlink(path, links[path])
    return links


def private_copy(source, destination):
    # type: (str, str) -> str
    """Copies what is readable of a metadata folder, once a run, so that a dry run can change it."""
    if not os.path.isdir(destination):
        unwanted = shutil.ignore_patterns("packages", "partial", "lock", "*.pid", "*.lock")
        try:
            shutil.copytree(source, destination, ignore=unwanted)
        except (EnvironmentError, shutil.Error):
            if not os.path.isdir(destination):
                os.makedirs(destination)
    return destination


def in_child(job):
    # type: (Callable[[], object]) -> int
    """Runs a job whose failure is harmless in a child process, and returns the child's id."""
    pid = os.fork()
    if pid:
        return pid
    try:
        channel.detach()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        job()
    finally:
        os._exit(0)


def in_background(job, folders):
    # type: (Callable[[], object], Folders) -> None
    """Acts as `in_child`, but in a process group of its own, which ends when the run does."""

    def apart():
        # type: () -> None
        os.setpgid(0, 0)
        file_locks.take(os.path.join(folders.jobs, str(os.getpid())))
        with lifeline.watched():
            job()

    in_child(apart)
