"""This module records a transaction under way, so that the next run can finish it after a kill.

The file has the state's `env`, so only root can read it, and it goes when the transaction ends.
"""

import errno
import os
from contextlib import contextmanager

from pkgbatch.filesystem import files
from pkgbatch.protocol import scrubber
from pkgbatch.protocol.encoding import Record, decode, encode, field, record
from pkgbatch.protocol.records import Scripts
from pkgbatch.workers.runtime import file_locks

MYPY = False
if MYPY:
    from typing import Iterator, Sequence

    from pkgbatch.protocol.records import Database

# The file is not in /run, since it must survive a power cut.
_PATH = "/var/lib/pkgbatch-unfinished-%s.json"


@record
class Promise(Record):
    """Holds what the next run needs to finish a transaction. Its file has these names in it."""

    scripts = field(Scripts())  # type: Scripts
    moving = field(())  # type: Sequence[str]
    """These are the transaction's packages, as the native tool names them."""
    new = field(())  # type: Sequence[str]
    """These moving packages were not installed in any version."""
    automatic = field(())  # type: Sequence[str]
    """These new packages are mere dependencies. Only rpm needs this: apt marks them first."""


@contextmanager
def promising(family, promise):
    # type: (str, Promise) -> Iterator[None]
    """Keeps the promise on disk while package scripts run. The caller has the manager's lock."""
    path = _PATH % family
    try:
        files.write(path, encode(promise), files.PRIVATE)
    except EnvironmentError as error:
        if error.errno != errno.ENOSPC or promise.scripts.env:
            raise
        yield  # A removal must work on a full disk.
        return
    file_locks.take(path, files.PRIVATE)
    try:
        yield
    finally:
        os.unlink(path)
        file_locks.drop(path)


def read(family):
    # type: (str) -> Promise
    """Returns the promise that a killed run left, or an empty one if it is missing or damaged."""
    try:
        with open(_PATH % family, "rb") as stream:
            promise = decode(stream.read())  # type: Promise
        scrubber.known.add(promise.scripts.secrets)  # This run's plan may not have them.
    except (EnvironmentError, AttributeError, LookupError, TypeError, ValueError):
        return Promise()
    return promise


def flag_interruption(database, family):
    # type: (Database, str) -> Database
    """Returns the database, marked as interrupted if a promise has outlived its worker."""
    path = _PATH % family
    if file_locks.holder(path) is not None or not os.path.exists(path):
        return database
    trouble = "a transaction was cut short; the next `pkgbatch install` finishes it"
    if not os.access(path, os.R_OK):
        trouble = "a transaction is under way or was cut short; only root can tell which"
    return database._replace(interrupted=True, trouble=trouble)
