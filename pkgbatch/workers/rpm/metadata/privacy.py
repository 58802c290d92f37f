"""A repository whose file other users cannot read may have tokens in its URLs."""

from __future__ import absolute_import

import os
import stat

from pkgbatch.filesystem import files


def is_private(repo_file):
    # type: (str) -> bool
    """A repository that a plugin adds has no file."""
    return os.path.isfile(repo_file or "") and not os.stat(repo_file).st_mode & stat.S_IROTH


def hide_cache(folder):
    # type: (str) -> None
    """The cache keeps the server's list of mirrors, which may repeat the token."""
    try:
        files.make_folder(folder, files.PRIVATE_FOLDER)
        os.chmod(folder, files.PRIVATE_FOLDER)
    except OSError:
        pass  # the load tells of a cache that cannot be written
