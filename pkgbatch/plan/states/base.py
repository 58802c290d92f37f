"""What every kind of state has: an id, requisites, gates, and the place where it was written."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Optional, Union

from pydantic import AfterValidator, BeforeValidator, Field, WrapSerializer

from pkgbatch.errors import Origin
from pkgbatch.plan.origins import KeyPath, Node, Placement
from pkgbatch.plan.secrets import SOURCES, SecretReference, SecretText, secrets_in
from pkgbatch.plan.strict import Strict
from pkgbatch.protocol.secret import PUBLIC_VARIABLES, Secret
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


def check_text(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty")
    if "\0" in value:
        raise ValueError("must not contain a NUL character")
    return value


def matching(pattern: str, what: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"{quote(value)} is not {what}")
        return value

    return AfterValidator(check)


def listed(value: object) -> object:
    return (value,) if isinstance(value, str) else value


def check_entries(mapping: object) -> object:
    """It quotes no key: within braces, YAML makes one of what follows a comma in a password."""
    if isinstance(mapping, dict) and any(value is None for value in mapping.values()):
        raise ValueError("an entry has no value; write NAME: VALUE, and quote a value with a comma")
    return mapping


def _check_names(variables: object) -> object:
    for name in variables if isinstance(variables, dict) else ():
        if name in SOURCES:
            raise ValueError(f"{name} is for one variable, as in TOKEN: {{{name}: ...}}")
        if isinstance(name, str) and not re.fullmatch(r"[^=\0]+", name):
            raise ValueError("the name of a variable must not be empty, or have = or NUL in it")
    return check_entries(variables)


def _with_public_values(variables: dict[str, Secret], dump: Callable[[Any], Any]) -> Any:
    dumped = dump(variables)
    for name in PUBLIC_VARIABLES.intersection(dumped):
        if not isinstance(variables[name], SecretReference):
            dumped[name] = variables[name].reveal()
    return dumped


Text = Annotated[str, AfterValidator(check_text)]
Environment = Annotated[
    dict[str, SecretText], BeforeValidator(_check_names), WrapSerializer(_with_public_values)
]
Ids = Annotated[tuple[str, ...], BeforeValidator(listed)]


class BaseState(Strict):
    keys_of_kind: ClassVar[tuple[str, ...]]
    """A written state is of this kind if it has one of them."""
    noun: ClassVar[str]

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

    @property
    def gates(self) -> dict[str, str]:
        """Those that are set, in the order in which they are evaluated."""
        values = {key: getattr(self, key, None) for key in ("creates", "onlyif", "unless")}
        return {key: value for key, value in values.items() if value}

    @property
    def inspects_host(self) -> bool:
        """Then a dry run's imagined packages are not there for it."""
        return bool(self.gates)

    @property
    def secrets(self) -> list[Secret]:
        """The values to mask in what the run's programs print."""
        return [secret for path, secret in secrets_in(self) if self._masks(path)]

    def _masks(self, path: KeyPath) -> bool:
        return path[0] != "env" or path[1] not in PUBLIC_VARIABLES

    @property
    def changes_repositories(self) -> bool:
        return False

    @property
    def is_simulated(self) -> bool:
        """Whether what follows it in a dry run sees what it would have done."""
        return False

    def origin(self, *path: Union[str, int]) -> Optional[Origin]:
        """Where the state, or a value in it such as `"packages", 0`, was written."""
        return self._placement.node.at(path).origin if self._placement else None

    def directory(self, *path: Union[str, int]) -> str:
        """What a relative path at this place in the state is relative to."""
        return self._placement.node.at(path).document.directory if self._placement else os.getcwd()

    def command_context(self, key: str) -> tuple[str, dict[str, Secret]]:
        """The directory and the extra environment of the command under this key."""
        return self.directory(key), {}

    @property
    def _placement(self) -> Optional[Placement]:
        return self.__dict__.get("_placed")


def place(state: BaseState, node: Node, step_files: Optional[Mapping[str, str]] = None) -> None:
    """For the loader. Like a cached property, this survives a copy, and is not compared."""
    state.__dict__["_placed"] = Placement(node, step_files or {})


def placed_like(original: BaseState, copy: BaseState) -> BaseState:
    """The copy's relative paths then mean what the original's do."""
    copy.__dict__["_placed"] = original.__dict__.get("_placed")
    return copy
