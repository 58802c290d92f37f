"""Defines what all states have: an id, requisites, gates, and the place where they were written."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Optional, Union

from pydantic import AfterValidator, BeforeValidator, Field, WrapSerializer

from pkgbatch.errors import Origin
from pkgbatch.plan.origins import KeyPath, Node, Placement
from pkgbatch.plan.secrets import SOURCES, SecretReference, SecretText, secrets_in
from pkgbatch.plan.states.when import When
from pkgbatch.plan.strict import Strict
from pkgbatch.plan.variables import Variables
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
    """Refuses an entry without a value. Its key is not quoted, as it may be part of a password."""
    if isinstance(mapping, dict) and any(value is None for value in mapping.values()):
        raise ValueError("an entry has no value; write NAME: VALUE, and quote a value with a comma")
    return mapping


def _check_names(variables: object) -> object:
    if not isinstance(variables, dict):
        return variables
    for name in variables:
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
    """A written state is of this kind if it has one of these keys."""
    noun: ClassVar[str]
    is_simulated: ClassVar[bool] = False
    """If this is true, the later states of a dry run see what this one would have done."""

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
    when: When = Field(
        default_factory=dict, description="Skip the state unless these variables have these values."
    )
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
        """This has the gates that are set, in the order in which they are evaluated."""
        values = {key: getattr(self, key, None) for key in ("creates", "onlyif", "unless")}
        return {key: value for key, value in values.items() if value}

    @property
    def why_skipped(self) -> Optional[str]:
        """Says why `when` rules the state out on this host, if it does."""
        return variables_of(self).mismatch(self.when) if self.when else None

    @property
    def inspects_host(self) -> bool:
        """A state that looks at the real host cannot see what a dry run only simulated."""
        return bool(self.gates)

    @property
    def secrets(self) -> list[Secret]:
        """These values are masked in what the run's programs print."""
        return [secret for path, secret in secrets_in(self) if self._masks(path)]

    def _masks(self, path: KeyPath) -> bool:
        return path[0] != "env" or path[1] not in PUBLIC_VARIABLES

    @property
    def changes_repositories(self) -> bool:
        return False

    def origin(self, *path: Union[str, int]) -> Optional[Origin]:
        """Returns where the state, or a value in it such as `"packages", 0`, was written."""
        return self._placement.node.at(path).origin if self._placement else None

    def directory(self, *path: Union[str, int]) -> str:
        """Returns the directory of the layer that wrote this value, for its relative paths."""
        return self._placement.node.at(path).document.directory if self._placement else os.getcwd()

    def command_context(self, key: str) -> tuple[str, dict[str, Secret]]:
        """Returns the directory and the extra environment for the command under this key."""
        return self.directory(key), {}

    @property
    def _placement(self) -> Optional[Placement]:
        return self.__dict__.get("_placed")


def place(state: BaseState, node: Node, step_files: Optional[Mapping[str, str]] = None) -> None:
    """Notes where a state was loaded from. The note survives a copy, and is not compared."""
    state.__dict__["_placed"] = Placement(node, step_files or {})


def bind(state: BaseState, variables: Variables) -> None:
    """Notes the variables that the state's `when` reads, in the way that `place` does."""
    state.__dict__["_variables"] = variables


def variables_of(state: BaseState) -> Variables:
    return state.__dict__.get("_variables") or Variables()


def placed_like(original: BaseState, copy: BaseState) -> BaseState:
    """Gives the copy the original's notes, so that its relative paths and `when` mean the same."""
    copy.__dict__.update({note: original.__dict__.get(note) for note in ("_placed", "_variables")})
    return copy
