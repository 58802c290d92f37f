"""Defines `Package`, which is one item of a package state."""

import re
from contextlib import suppress
from typing import Annotated, Optional, Union

from pydantic import Field, field_validator, model_validator

from pkgbatch.plan import constraints, spellings
from pkgbatch.plan.constraints import Constraint
from pkgbatch.plan.spellings import Spelling
from pkgbatch.plan.states.base import Text, matching
from pkgbatch.plan.strict import Strict
from pkgbatch.plan.urls import FileUrl, mask_urls
from pkgbatch.protocol.secret import Secret
from pkgbatch.text import quote

FAMILIES = ("apt", "rpm")

Architecture = Annotated[str, matching(r"\w[\w-]*", "an architecture")]
Checksum = Annotated[str, matching(r"[0-9a-fA-F]{64}", "a SHA-256 checksum: 64 hexadecimal digits")]


def _check_name(value: str) -> None:
    word = 0 < len(value) <= 512 and value[0] != "-" and value.isprintable()
    # A space is allowed only in a form such as `@Tool Kit` or `name >= 1`, and not in a bare name.
    if not word or (" " in value and spellings.read(value) == ("name", value, None)):
        raise ValueError(
            f"{quote(value)} is not a package name: "
            "a name is one printable word that does not start with '-'"
        )
    constraints.require_within_limit(spellings.read(value).version)


def name_and_version(item: object) -> Optional[tuple[str, Optional[str]]]:
    """Returns the name and version of an item written `[jq, "1.6"]` or `{jq: "1.6"}`."""
    if isinstance(item, dict) and len(item) == 1:
        ((name, version),) = item.items()
        # `{nmae: jq}` is a misspelt key, and the error should say so.
        versioned = version is None or (isinstance(version, str) and re.search(r"[0-9*$]", version))
        if versioned and name not in (*Package.model_fields, *FAMILIES):
            return name, version
    elif isinstance(item, (list, tuple)) and len(item) == 2:
        return item[0], item[1]
    return None


class Package(Strict):
    """An item of `packages` is a name, a local file, a URL or a group."""

    name: Union[str, dict[str, Optional[str]], None] = Field(
        default=None,
        description="A name, a pattern, NAME=VERSION, ./FILE, @GROUP or @MODULE; or one a family.",
    )
    version: Optional[str] = Field(
        default=None, description="Exact, 1.2*, or a range like >=1.2,<2."
    )
    arch: Optional[Architecture] = Field(
        default=None, description="As the package manager spells it."
    )
    file: Optional[Text] = Field(default=None, description="A local .deb or .rpm.")
    group: Optional[Text] = Field(default=None, description="An rpm group or environment.")
    url: Optional[FileUrl] = Field(default=None, description="A .deb or .rpm to download.")
    sha256: Optional[Checksum] = Field(
        default=None, description="The download's checksum; required unless the URL is https."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        if value is None:
            raise ValueError("is empty; if a package is really called null, quote it")
        if pair := name_and_version(value):
            return {"name": pair[0], "version": pair[1]}
        return {"name": value} if isinstance(value, str) else value

    @field_validator("name", mode="before")
    @classmethod
    def _check_names(cls, value: object) -> object:
        if isinstance(value, dict) and not (value and set(value) <= set(FAMILIES)):
            raise ValueError("a name for each family has the keys apt and rpm, and no other")
        for name in value.values() if isinstance(value, dict) else [value]:
            if isinstance(name, str):
                _check_name(name)
            elif name is not None:
                raise ValueError("must be a name, or a mapping of apt and rpm to names")
        return value

    @field_validator("name", "file", "group", mode="before")
    @classmethod
    def _without_tokens(cls, value: object) -> object:
        """Masks a URL in the wrong field, since the message of the failed state will quote it."""
        if isinstance(value, dict):
            return {family: cls._without_tokens(name) for family, name in value.items()}
        return mask_urls(value) if isinstance(value, str) and "://" in value else value

    @field_validator("version")
    @classmethod
    def _check_version(cls, value: Optional[str]) -> Optional[str]:
        constraints.parse(value)
        return value

    @model_validator(mode="after")
    def _check_kind(self) -> "Package":
        if (self.name, self.file, self.group, self.url).count(None) != 3:
            raise ValueError("needs exactly one of name, file, group and url")
        if self.sha256 and not self.url:
            raise ValueError("sha256 goes with url")
        if self.url and not (self.sha256 or self.url.scheme == "https://"):
            raise ValueError("a url that is not https needs a sha256")
        if self.name is None and (self.version or self.arch):
            raise ValueError("version and arch go with a name, not with a file or a group")
        return self

    def name_on(self, family: str) -> Optional[str]:
        return self.name.get(family) if isinstance(self.name, dict) else self.name

    def spelling_on(self, family: str) -> Optional[Spelling]:
        if self.url:
            return Spelling("url", str(self.url))
        if self.file or self.group:
            return Spelling("file", self.file) if self.file else Spelling("group", str(self.group))
        name = self.name_on(family)
        return spellings.read(name) if name else None

    def constraint_on(self, family: str) -> tuple[Optional[str], Constraint]:
        """Returns the name and its constraint, which joins an inline version and `version`."""
        name, constraint = self.name_on(family), constraints.parse(self.version)
        if name and (spelling := spellings.read(name)).version:
            with suppress(ValueError):  # A bad inline version fails its state when that runs.
                return spelling.target, constraints.parse(spelling.version) + constraint
        return name, constraint

    @property
    def names(self) -> set[str]:
        """These are the names that the item goes by: as it was typed, and without its version."""
        typed = filter(None, map(self.name_on, FAMILIES))
        return {*typed, *(s.target for s in map(self.spelling_on, FAMILIES) if s)}

    @property
    def secrets(self) -> list[Secret]:
        return self.url.secrets if self.url else []

    def __str__(self) -> str:
        name = self.name
        if isinstance(name, dict):
            name = "/".join(dict.fromkeys(filter(None, name.values())))
        url = str(self.url) if self.url else None
        return " ".join(filter(None, (name, self.file, self.group, url, self.arch, self.version)))
