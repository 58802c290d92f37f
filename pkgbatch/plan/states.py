"""The two kinds of state: packages and steps."""

import re
from typing import Annotated, Any, Literal, Optional, Union

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from pkgbatch.plan import constraints, spellings
from pkgbatch.text import quote

REQUISITES = (
    "require",
    "watch",
    "onchanges",
    "onfail",
    "require_any",
    "watch_any",
    "onchanges_any",
    "onfail_any",
    "onfail_all",
)
REVERSE_REQUISITES = ("require_in", "watch_in", "onchanges_in", "onfail_in")
FAMILIES = ("apt", "rpm")


def _text(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty")
    return _argument(value)


def _argument(value: str) -> str:
    if "\0" in value:
        raise ValueError("must not contain a NUL character")
    return value


def _name(value: str) -> str:
    word = 0 < len(value) <= 512 and value[0] != "-" and value.isprintable()
    if not word or (" " in value and spellings.read(value) == ("name", value, None)):
        raise ValueError(
            f"{quote(value)} is not a package name: "
            "a name is one printable word that does not start with '-'"
        )
    return value


def _matching(pattern: str, what: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"{quote(value)} is not {what}")
        return value

    return AfterValidator(check)


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str) else value


Text = Annotated[str, AfterValidator(_text)]
Ids = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Ensure = Literal["installed", "latest", "removed", "purged"]
Architecture = Annotated[str, _matching(r"\w[\w-]*", "an architecture")]
Repository = Annotated[str, _matching(r"\w[\w.:+/~-]*", "a release or repository id")]
StepName = Annotated[str, _matching(r"\w[\w-]*", "a step name: letters, digits, _ and -")]
Variable = Annotated[str, _matching(r"[^=\0]+", "the name of an environment variable")]


def name_and_version(item: object) -> Optional[tuple[str, Optional[str]]]:
    """For an item written `[jq, "1.6"]` or `{jq: "1.6"}`."""
    if isinstance(item, dict) and len(item) == 1:
        ((name, version),) = item.items()
        # `{nmae: jq}` is a misspelt key, and should be called one.
        versioned = version is None or (isinstance(version, str) and re.search(r"[0-9*]", version))
        if versioned and name not in (*Package.model_fields, *FAMILIES):
            return name, version
    elif isinstance(item, (list, tuple)) and len(item) == 2:
        return item[0], item[1]
    return None


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Package(Strict):
    """One item of `packages`: a name, a local file or a group."""

    name: Union[str, dict[str, Optional[str]], None] = Field(
        default=None,
        description="A name, a pattern, NAME=VERSION, ./FILE or @GROUP; or one for each family.",
    )
    version: Optional[str] = Field(
        default=None, description="Exact, 1.2*, or a range like >=1.2,<2."
    )
    arch: Optional[Architecture] = Field(
        default=None, description="As the package manager spells it."
    )
    file: Optional[Text] = Field(default=None, description="A local .deb or .rpm.")
    group: Optional[Text] = Field(default=None, description="An rpm group's id or name.")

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
    def _check_name(cls, value: object) -> object:
        if isinstance(value, dict) and not (value and set(value) <= set(FAMILIES)):
            raise ValueError("a name for each family has the keys apt and rpm, and no other")
        for name in value.values() if isinstance(value, dict) else [value]:
            if isinstance(name, str):
                _name(name)
            elif name is not None:
                raise ValueError("must be a name, or a mapping of apt and rpm to names")
        return value

    @field_validator("version")
    @classmethod
    def _check_version(cls, value: Optional[str]) -> Optional[str]:
        constraints.parse(value)
        return value

    @model_validator(mode="after")
    def _check_kind(self) -> "Package":
        if (self.name, self.file, self.group).count(None) != 2:
            raise ValueError("needs exactly one of name, file and group")
        if self.name is None and (self.version or self.arch):
            raise ValueError("version and arch go with a name, not with a file or a group")
        return self

    def name_on(self, family: str) -> Optional[str]:
        return self.name.get(family) if isinstance(self.name, dict) else self.name

    def __str__(self) -> str:
        name = self.name
        if isinstance(name, dict):
            name = "/".join(dict.fromkeys(filter(None, name.values())))
        return " ".join(filter(None, (name, self.file, self.group, self.arch, self.version)))


class _State(Strict):
    id: Text = Field(description="The state's name, unique in the plan.")
    require: Ids = Field(default=(), description="Run only if all of these succeeded.")
    watch: Ids = Field(default=(), description="As require; an embedding engine hears of changes.")
    onchanges: Ids = Field(
        default=(), description="Run only if one of these succeeded with changes."
    )
    onfail: Ids = Field(default=(), description="Run only if one of these failed.")
    require_any: Ids = Field(default=(), description="Run only if one of these succeeded.")
    watch_any: Ids = Field(default=(), description="As require_any; an engine hears of changes.")
    onchanges_any: Ids = Field(default=(), description="A second onchanges list; both must hold.")
    onfail_any: Ids = Field(default=(), description="A second onfail list; both must hold.")
    onfail_all: Ids = Field(default=(), description="Run only if all of these failed.")
    require_in: Ids = Field(default=(), description="Add this state to the require of these.")
    watch_in: Ids = Field(default=(), description="Add this state to the watch of these.")
    onchanges_in: Ids = Field(default=(), description="Add this state to the onchanges of these.")
    onfail_in: Ids = Field(default=(), description="Add this state to the onfail of these.")
    onlyif: Optional[Text] = Field(
        default=None, description="Run only if this shell command succeeds."
    )
    unless: Optional[Text] = Field(
        default=None, description="Run only if this shell command fails."
    )
    timeout: Optional[float] = Field(
        default=None, gt=0, allow_inf_nan=False, description="Seconds for each command and gate."
    )


class PackageState(_State):
    """Packages that must be installed, up to date, or gone."""

    packages: tuple[Package, ...] = Field(description="The packages of this state.")
    ensure: Ensure = Field(default="installed", description="What must be true of them.")
    hold: Optional[bool] = Field(
        default=None, description="true holds the packages, false releases them."
    )
    recommends: Optional[bool] = Field(
        default=None, description="Install weak dependencies, or not."
    )
    from_repo: Optional[Repository] = Field(
        default=None, description="An apt target release or an rpm repository id."
    )
    allow_remove: bool = Field(
        default=False, description="May remove packages that no state declares."
    )
    refresh: bool = Field(default=False, description="Refresh metadata first, if there is work.")
    batch: bool = Field(default=True, description="false gives this state a transaction alone.")

    @field_validator("packages", mode="before")
    @classmethod
    def _from_shorthand(cls, value: object) -> object:
        if isinstance(value, dict):
            return [{"name": name, "version": version} for name, version in value.items()]
        return _listed(value)

    @model_validator(mode="after")
    def _check_removal(self) -> "PackageState":
        if self.removes and self.hold:
            raise ValueError(f"a package that is {self.ensure} cannot be held")
        if self.removes and any(item.file for item in self.packages):
            raise ValueError(f"packages are {self.ensure} by name, not by file")
        if self.timeout and not (self.onlyif or self.unless):
            raise ValueError("timeout limits onlyif and unless, and this state has neither")
        return self

    @property
    def removes(self) -> bool:
        return self.ensure in ("removed", "purged")


class Step(_State):
    """A command, or a custom step that the caller or the environment supplies."""

    model_config = ConfigDict(populate_by_name=True)

    run: Union[str, tuple[str, ...], None] = Field(
        default=None, description="A string goes to the shell; a list does not."
    )
    use: Optional[StepName] = Field(default=None, description="The name of a custom step.")
    with_: dict[str, Any] = Field(
        default_factory=dict, alias="with", description="The custom step's arguments."
    )
    creates: Optional[Text] = Field(default=None, description="Do not run if this path exists.")
    cwd: Optional[Text] = Field(default=None, description="By default, the plan file's directory.")
    env: dict[Variable, Annotated[str, AfterValidator(_argument)]] = Field(
        default_factory=dict, description="Added to the command's environment."
    )
    refresh: bool = Field(
        default=False, description="Package metadata is stale after this step ran."
    )

    @field_validator("run", mode="before")
    @classmethod
    def _check_command(cls, value: object) -> object:
        words = value if isinstance(value, (list, tuple)) else [value]
        if value is not None:
            if not words or not all(isinstance(word, str) for word in words):
                raise ValueError("must be a shell command, or a list of arguments")
            _text("".join(map(str, words)))
        return value

    @model_validator(mode="after")
    def _check_kind(self) -> "Step":
        if (self.run is None) == (self.use is None):
            raise ValueError("a step needs exactly one of run and use")
        if self.use is None and self.with_:
            raise ValueError("with goes with use, not with run")
        idle_timeout = self.timeout and not (self.onlyif or self.unless)
        if self.run is None and (idle_timeout or self.cwd or self.env):
            raise ValueError("timeout, cwd and env go with run, not with use")
        return self


State = Union[PackageState, Step]


def kind_of(fields: dict[str, Any]) -> Union[type[PackageState], type[Step]]:
    """The model for a state as it was written."""
    return Step if "packages" not in fields and {"run", "use"} & fields.keys() else PackageState
