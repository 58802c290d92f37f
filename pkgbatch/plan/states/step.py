"""Defines `Step`, a state that runs a command or a Python function."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Optional, Union

from pydantic import ConfigDict, Field, field_validator, model_validator

from pkgbatch.plan.states.base import BaseState, Environment, Text, check_text, matching
from pkgbatch.protocol.secret import Secret

StepName = Annotated[str, matching(r"\w[\w-]*", "a step name: letters, digits, _ and -")]


class Step(BaseState):
    """A step runs a command, or a function that the caller or a step file supplies."""

    keys_of_kind: ClassVar = ("run", "use")
    noun: ClassVar = "step"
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
    env: Environment = Field(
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
            check_text("".join(map(str, words)))
        return value

    @model_validator(mode="after")
    def _check_kind(self) -> "Step":
        if (self.run is None) == (self.use is None):
            raise ValueError("a step needs exactly one of run and use")
        if self.use is None and self.with_:
            raise ValueError("with goes with use, not with run")
        timeout_without_gate = self.timeout and not (self.onlyif or self.unless)
        if self.run is None and (timeout_without_gate or self.cwd or self.env):
            raise ValueError("timeout, cwd and env go with run, not with use")
        return self

    @property
    def step_files(self) -> Mapping[str, str]:
        """This maps a custom step's name to its file. Files beside this step's own layer win."""
        return self._placement.step_files if self._placement else {}

    @property
    def inspects_host(self) -> bool:
        return bool(self.gates or self.use)

    @property
    def changes_repositories(self) -> bool:
        return self.refresh

    def command_context(self, key: str) -> tuple[str, dict[str, Secret]]:
        cwd = os.path.join(self.directory("cwd"), self.cwd) if self.cwd else self.directory(key)
        return cwd, self.env
