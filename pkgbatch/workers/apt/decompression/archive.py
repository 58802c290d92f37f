"""This module describes an archive of a transaction."""

from typing import NamedTuple

_SMALL = 2**16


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
