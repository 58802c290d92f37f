"""This module describes the archives of a transaction, and chooses which to decompress next."""

from typing import Callable, Container, NamedTuple, Optional, Sequence

_SMALL = 2**16
# These costs are in bytes of compressed archive that dpkg would get through meanwhile. They were
# measured on Debian's xz archives. If they are off, some work is wasted, and that is all.
_EACH_PACKAGE = 2**18
_UNPACKING_A_COPY = 0.3
_MAKING_A_COPY = 3  # Copies get only idle time, and dpkg takes every core for a large archive.


class Archive(NamedTuple):
    """Describes an archive that may not have been downloaded yet."""

    package: str
    name: str
    """apt looks for this file name in its cache."""
    original: str
    size: int
    sha256: str
    """This is empty for a local file."""
    installed_size: int

    @property
    def limit(self) -> int:
        """Returns the most bytes that its copy may take. A tar adds headers and padding."""
        return self.installed_size * 5 // 4 + 2**20

    @property
    def is_worth_copying(self) -> bool:
        return bool(self.sha256) and self.size > _SMALL


def next_to_copy(
    to_unpack: Sequence[Archive], copied: Container[Archive], is_free: Callable[[Archive], bool]
) -> Optional[Archive]:
    """Returns the nearest archive whose copy would be ready before dpkg comes to it.

    Working just ahead of dpkg keeps the idle cores busy to the end, and few copies on the disk.
    """
    lead = 0.0
    for archive in to_unpack:
        if lead >= archive.size * _MAKING_A_COPY and is_free(archive):
            return archive
        lead += _EACH_PACKAGE + archive.size * (_UNPACKING_A_COPY if archive in copied else 1)
    # dpkg may be slower than we think, or not have started.
    return next(filter(is_free, reversed(to_unpack)), None)
