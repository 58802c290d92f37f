"""A module state chooses a stream of an rpm module, and so decides which packages are on offer."""

import re
from typing import ClassVar, Literal

from pydantic import Field, field_validator, model_validator

from pkgbatch.plan.states.base import BaseState
from pkgbatch.text import quote

# The name becomes that of a file, and neither part may be a pattern.
_WORD = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}"
MODULE = re.compile(rf"(?P<name>{_WORD})(?::(?P<stream>{_WORD}))?")


class ModuleState(BaseState):
    """This stream must be enabled, or this module disabled or reset. It means nothing on apt."""

    keys_of_kind: ClassVar = ("module",)
    noun: ClassVar = "module state"
    is_simulated: ClassVar = True

    module: str = Field(description="NAME:STREAM to enable, or NAME to disable or reset.")
    ensure: Literal["enabled", "disabled", "reset"] = Field(
        default="enabled", description="reset goes back to the distribution's default."
    )

    @field_validator("module")
    @classmethod
    def _check_module(cls, value: str) -> str:
        if MODULE.fullmatch(value):
            return value
        if MODULE.fullmatch(value.lstrip("@").partition("/")[0]):
            item = quote(f"@{value.lstrip('@')}")
            raise ValueError(f"write NAME:STREAM here; to install it, put {item} in packages")
        raise ValueError(f"{quote(value)} is not a module, such as nodejs:20")

    @model_validator(mode="after")
    def _check_stream(self) -> "ModuleState":
        if self.ensure == "enabled" and not self.stream:
            raise ValueError(f"name the stream to enable, as in {self.name}:STREAM")
        if self.ensure != "enabled" and self.stream:
            raise ValueError(f"a whole module is {self.ensure}, so write only {self.name}")
        return self

    @property
    def name(self) -> str:
        return self.module.partition(":")[0]

    @property
    def stream(self) -> str:
        return self.module.partition(":")[2]

    @property
    def summary(self) -> str:
        return f"{self.module} {self.ensure}"
