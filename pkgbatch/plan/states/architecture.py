"""Defines the state that lets apt install the packages of other architectures."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from pkgbatch.plan.states.base import BaseState, listed
from pkgbatch.plan.states.items import Architecture
from pkgbatch.protocol.names import DEBIAN_ARCHITECTURES


def _in_debians_words(name: str) -> str:
    if own := DEBIAN_ARCHITECTURES.get(name):
        raise ValueError(f"dpkg calls {name} {own}; on rpm nothing has to be added")
    return name


DebianArchitecture = Annotated[Architecture, AfterValidator(_in_debians_words)]


class ArchitectureState(BaseState):
    """dpkg must know these foreign architectures. It means nothing on rpm."""

    keys_of_kind: ClassVar = ("architectures",)
    noun: ClassVar = "list of architectures"
    is_simulated: ClassVar = True

    architectures: Annotated[tuple[DebianArchitecture, ...], BeforeValidator(listed)] = Field(
        description="Foreign architectures to add on apt, such as i386."
    )

    @property
    def changes_repositories(self) -> bool:
        return True
