"""An inventory answers a query: what is installed, and what the repositories have."""

from collections.abc import Iterable
from typing import Optional

from pydantic import BaseModel, ConfigDict, Field

from pkgbatch.protocol.names import without_native


class PackageInfo(BaseModel):
    """`""` means absent. Several installed versions are joined by commas, oldest first."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    installed: str
    candidate: str
    """An upgrade or an install would aim for this version. It may be the installed one."""
    repository: str
    """This has the candidate."""
    security: bool
    """If this is true, the installed version lacks a security fix."""
    held: bool
    automatic: bool
    """If this is true, the package is marked as a mere dependency."""
    upgradable: bool = Field(default=False, exclude=True)
    providers: tuple[str, ...] = Field(default=(), exclude=True)
    """These provide the name, if no package has it."""
    remark: str = Field(default="", exclude=True)
    """This is what `list` adds in words, such as that the package is only partly installed."""


class Inventory(dict[str, PackageInfo]):
    """An inventory maps names to packages, in the order of the names."""

    def __init__(self, packages: Iterable[PackageInfo] = (), age: Optional[float] = None) -> None:
        super().__init__((package.name, package) for package in packages)
        self.age = age
        """The newest metadata is this many seconds old. It is None if there is none."""

    def __missing__(self, name: str) -> PackageInfo:
        """A name may have been asked for with the native architecture, which no key has."""
        if (key := without_native(name)) == name:
            raise KeyError(name)
        return self[key]
