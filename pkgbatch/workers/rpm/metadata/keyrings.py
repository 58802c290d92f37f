"""This module replaces the keys by which a manager checks a repository's metadata.

They are not in rpm's database. Each repository has a keyring, to which the manager only ever adds.
"""

import glob
import os
import shutil

from pkgbatch.filesystem import files
from pkgbatch.workers.runtime import system

MYPY = False
if MYPY:
    from typing import List, Optional

    from pkgbatch.protocol.records import Layout
    from pkgbatch.workers.rpm.backend import Keyrings


def keep(keyrings, name, trial, scratch):
    # type: (Keyrings, str, Layout, str) -> None
    """Keeps with a trial the keyring that the manager made while it read that."""
    _copy(keyrings, name, os.path.join(scratch, keyrings.copy), _kept_with(trial))


def replace(keyrings, name, trial, scratch):
    # type: (Keyrings, str, Optional[Layout], str) -> None
    """Gives the host the trial's keyring, or none. A dry run has `scratch`, and changes its copy.

    With the keyring in place, the native command has no key to ask about.
    """
    folder = keyrings.folder
    tried = _found(keyrings, name, _kept_with(trial)) if trial else []
    if scratch and (tried or _found(keyrings, name, folder)):
        folder = system.private_copy(folder, os.path.join(scratch, keyrings.copy))
    for path in _found(keyrings, name, folder):
        shutil.rmtree(path)
    if trial:
        _copy(keyrings, name, _kept_with(trial), folder)


def _kept_with(trial):
    # type: (Layout) -> str
    return os.path.join(trial.keys, "keyrings")


def _found(keyrings, name, folder):
    # type: (Keyrings, str, str) -> List[str]
    return glob.glob(os.path.join(folder, keyrings.pattern % name))


def _copy(keyrings, name, source, destination):
    # type: (Keyrings, str, str, str) -> None
    for path in _found(keyrings, name, source):
        copy = os.path.join(destination, os.path.relpath(path, source))
        files.make_folder(os.path.dirname(copy), files.PUBLIC_FOLDER)
        shutil.copytree(path, copy, ignore=shutil.ignore_patterns("S.*"))  # gpg has sockets there.
