"""This module protects a repository whose private file may have tokens in its URLs."""

import os
import stat

from pkgbatch.filesystem import files


def is_private(repo_file):
    # type: (str) -> bool
    """Says whether other users cannot read the file. A repository from a plugin has none."""
    return os.path.isfile(repo_file or "") and not os.stat(repo_file).st_mode & stat.S_IROTH


def hide_cache(folder):
    # type: (str) -> None
    """Closes a repository's cache to others, since its list of mirrors may repeat the token."""
    try:
        files.make_folder(folder, files.PRIVATE_FOLDER)
        os.chmod(folder, files.PRIVATE_FOLDER)
    except OSError:
        pass  # Loading the repository reports a cache that cannot be written.
