"""A `Lock` has the builds that a plan stands for on one kind of system. See docs/locks.md."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, Optional, Union

from pydantic import ConfigDict, Field, PrivateAttr, field_validator, model_validator

from pkgbatch import os_release
from pkgbatch.errors import Origin, PlanError, Problem
from pkgbatch.features import stored
from pkgbatch.features.stored import Checksum, Stored
from pkgbatch.filesystem import files
from pkgbatch.plan.model import Plan
from pkgbatch.plan.states import ModuleState, Package, PackageState, State
from pkgbatch.plan.states.base import matching
from pkgbatch.plan.urls import mask_urls
from pkgbatch.plan.variables import Variables
from pkgbatch.protocol.records import Build
from pkgbatch.text import listing, quote

# These reach the managers' settings, so none may be a pattern or hold a line break.
Key = Annotated[str, matching(r"\w[\w.+:%{}~^-]*", "a package name")]
Version = Annotated[str, matching(r"(?:\d+:)?\w[\w.+:~^-]*", "a version")]


def _as_written_today(text: str) -> str:
    """An earlier release wrote a URL's whole path, and left these two variables as they were."""
    filled = re.sub(r"\$\{(codename|arch)\}", lambda v: Variables().value(v[1]) or v[0], text)
    return mask_urls(filled)


class LockedPackage(Stored):
    model_config = ConfigDict(extra="forbid")

    name: Key
    version: Version
    architecture: str
    repository: Optional[str] = None
    checksum: Optional[Checksum] = None
    """An earlier release wrote None for an installed version that no repository offered."""
    needs: tuple[Key, ...] = ()

    @field_validator("repository")
    @classmethod
    def _without_tokens(cls, value: Optional[str]) -> Optional[str]:
        return value and _as_written_today(value)

    @property
    def build(self) -> Build:
        origin = self.repository or "", self.checksum or ""
        return Build(self.name, self.version, self.architecture, *origin)


class Lock(Stored):
    model_config = ConfigDict(extra="forbid")  # A misspelt key would loosen the lock.

    format: Literal[1] = 1
    system: str
    requests: dict[str, tuple[Key, ...]] = Field(default_factory=dict)
    """Maps each item of the plan to the packages that it stands for."""
    packages: tuple[LockedPackage, ...] = ()

    _path: Optional[str] = PrivateAttr(default=None)

    @field_validator("requests")
    @classmethod
    def _without_tokens(cls, value: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        """Texts that now read alike share an entry."""
        requests: dict[str, tuple[str, ...]] = {}
        for text, keys in value.items():
            earlier = requests.get(short := _as_written_today(text), ())
            requests[short] = (*earlier, *(key for key in keys if key not in earlier))
        return requests

    @model_validator(mode="after")
    def _check(self) -> "Lock":
        counts = Counter((package.name, package.version) for package in self.packages)
        for (name, version), count in counts.items():
            if count > 1:
                raise ValueError(f"packages has {name} {version} more than once")
        names = {package.name for package in self.packages}
        for key in (key for keys in self.requests.values() for key in keys if key not in names):
            raise ValueError(f"requests names {key}, which is not among the packages")
        return self

    @classmethod
    def read(cls, path: Union[str, "os.PathLike[str]"]) -> "Lock":
        """Reads a lock file, or raises `PlanError`."""
        lock: Lock = stored.read(cls, os.fspath(path), "lock")
        lock._path = os.fspath(path)
        return lock

    def write(self, path: Union[str, "os.PathLike[str]"]) -> None:
        """Writes the whole file or nothing, with a line for each request and each package."""
        requests = [json.dumps({text: keys})[1:-1] for text, keys in sorted(self.requests.items())]
        packages = [json.dumps(package.model_dump()) for package in self.packages]
        parts = [
            f'"format": {self.format}',
            f'"system": {json.dumps(self.system)}',
            f'"requests": {{{_lines(requests)}}}',
            f'"packages": [{_lines(packages)}]',
        ]
        text = "{\n  " + ",\n  ".join(parts) + "\n}\n"
        files.rewrite(os.fspath(path), text.encode(), files.PUBLIC)

    def is_a_file(self, package: LockedPackage) -> bool:
        """Tells whether the package comes from a local file or a URL that the plan names."""
        origin = package.repository or ""  # A repository's id may well be a package's name too.
        return origin in self.requests and (origin.startswith("file ") or "://" in origin)

    def require_system(self, family: str) -> None:
        """Raises `PlanError` if the lock was made on another kind of host."""
        if self.system != (own := this_system(family)):
            self._refuse(f"the lock is for {quote(self.system)}, and this host is {quote(own)}")

    def require_plan(self, plan: Plan, family: str) -> None:
        """Raises `PlanError` if the lock was made for other packages."""
        asked = {text for s in plan.graph.packages.values() for text in _requests_of(s, family)}
        asked.update(module_texts(plan.graph.applicable, family))
        extras = {"plan": asked - self.requests.keys(), "lock": self.requests.keys() - asked}
        differences = [
            f"only the {side} has {listing(map(quote, sorted(extra)))}"
            for side, extra in extras.items()
            if extra
        ]
        if differences:
            self._refuse(f"the lock is for other packages: {'; '.join(differences)}; lock again")

    def _refuse(self, message: str) -> None:
        raise PlanError([Problem(Origin(self._path) if self._path else None, message)])


def _requests_of(state: PackageState, family: str) -> Iterator[str]:
    if state.upgrade:
        yield request_text(state, None, family)
    if not state.removes:
        yield from filter(None, (request_text(state, entry, family) for entry in state.packages))


def module_texts(states: Iterable[State], family: str) -> list[str]:
    """Returns the texts under which a lock lists the module states among these."""
    modules = (state for state in states if isinstance(state, ModuleState))
    return [f"module {state.summary}" for state in modules if family == "rpm"]


def request_text(state: PackageState, entry: Optional[Package], family: str) -> str:
    """Returns the text under which a lock lists an entry, or without one the state's upgrade."""
    if entry is None:
        return f"upgrade: {state.upgrade}"
    if not (spelling := entry.spelling_on(family)):
        return ""
    target = {"group": "@{}", "file": "file {}"}.get(spelling.kind, "{}")
    versions = (v.replace(" ", "") for v in (spelling.version, entry.version) if v)
    words = [target.format(spelling.target), *(version.lstrip("=") for version in versions)]
    words += [f"for {entry.arch}"] if entry.arch else []
    return " ".join([*words, *([f"from {state.from_repo}"] if state.from_repo else [])])


def this_system(family: str) -> str:
    """Returns a name such as `debian 12 x86_64 apt`. A minor release is the same system."""
    release = os_release.read()
    words = (release.get("ID", "linux"), os_release.major_version(release), os.uname().machine)
    return " ".join(filter(None, (*words, family)))


def _lines(entries: list[str]) -> str:
    return "\n    " + ",\n    ".join(entries) + "\n  " if entries else ""
