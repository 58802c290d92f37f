"""An archive of a transaction, which may not have been downloaded yet."""

from typing import NamedTuple

_SMALL = 2**16


class Archive(NamedTuple):
    package: str
    name: str
    """The one that apt looks for in its cache."""
    original: str
    size: int
    sha256: str
    """A local file has none."""
    installed_size: int

    @property
    def limit(self) -> int:
        """The most bytes that its copy may take. A tar has headers and padding beside the files."""
        return self.installed_size * 5 // 4 + 2**20

    @property
    def is_worth_copying(self) -> bool:
        return bool(self.sha256) and self.size > _SMALL
