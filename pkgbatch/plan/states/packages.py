"""A package state takes part in a transaction, as some packages, an upgrade or an autoremove."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Optional, TypeVar

from pydantic import BeforeValidator, Field, field_validator, model_validator

from pkgbatch.plan.origins import KeyPath
from pkgbatch.plan.secrets import SOURCES, SecretLine, SecretReference
from pkgbatch.plan.states.base import BaseState, Environment, check_entries, listed, matching
from pkgbatch.plan.states.items import Package
from pkgbatch.plan.strict import Strict
from pkgbatch.protocol.secret import Secret

Value = TypeVar("Value")

Ensure = Literal["installed", "latest", "removed", "purged"]
Repository = Annotated[str, matching(r"[\w$][\w${}.:+/~-]*", "a release or repository id")]
Pattern = Annotated[str, matching(r"[\w*?\[][\w*?\[\].:+~-]*", "a package name or a pattern")]
Question = Annotated[str, matching(r"\w[\w.+-]*(?:/[\w.+-]+)+", "a question like postfix/mailname")]

_OF_ANY_TRANSACTION = ("recommends", "allow_remove", "refresh", "batch", "env", "start_services")
_KEYS_OF_KIND = {
    "packages": ("ensure", "hold", "from_repo", "debconf", "mark", "allow_excluded"),
    "upgrade": ("exclude", "debconf"),
    "autoremove": ("exclude", "ensure", "keep_recommended"),
}
DEFAULTS = (*_OF_ANY_TRANSACTION, "hold", "from_repo", "mark", "allow_excluded")
"""A plan's `defaults` may have these keys."""


class WrittenAnswer(Strict):
    """This is the answer to a debconf question, as a plan writes it."""

    value: SecretLine = Field(description="One line; a list is joined by commas.")
    type: Optional[Literal["string", "boolean", "select", "multiselect", "password"]] = Field(
        default=None, description="For a question without a template, or to make a secret."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_value(cls, written: object) -> object:
        """A value that is kept out of the plan is a password, unless it has another type."""
        if isinstance(written, cls):
            return written
        fields = dict(written) if isinstance(written, dict) else {"value": written}
        if "value" not in fields and fields.keys() & SOURCES:
            fields["value"] = {key: fields.pop(key) for key in SOURCES if key in fields}
        value = fields.get("value")
        names_a_source = isinstance(value, dict) and value.keys() & SOURCES
        if names_a_source or isinstance(value, SecretReference):
            fields["type"] = fields.get("type") or "password"
        check_entries({key: value for key, value in fields.items() if key != "type"})
        return fields

    @field_validator("value", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        if isinstance(value, (list, tuple)) and all(isinstance(part, str) for part in value):
            value = ", ".join(value)
        elif isinstance(value, (bool, int)):
            value = str(value).lower()
        return value


class PackageState(BaseState):
    """These packages must be installed, up to date, or gone."""

    keys_of_kind: ClassVar = tuple(_KEYS_OF_KIND)
    noun: ClassVar = "package state"

    packages: tuple[Package, ...] = Field(default=(), description="The packages of this state.")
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
    debconf: Annotated[dict[Question, WrittenAnswer], BeforeValidator(check_entries)] = Field(
        default_factory=dict, description="Answers for the packages' questions. Nothing on rpm."
    )
    env: Environment = Field(default_factory=dict, description="For this state's package scripts.")
    start_services: bool = Field(
        default=True, description="false keeps apt's packages from starting or stopping services."
    )
    mark: Literal["manual", "keep", "auto"] = Field(
        default="manual", description="Mark the packages as wanted, as they were, or as automatic."
    )
    allow_excluded: bool = Field(default=False, description="Lift the host's rpm excludes.")
    upgrade: Optional[Literal["all", "security"]] = Field(
        default=None, description="In place of packages: upgrade what is installed."
    )
    autoremove: bool = Field(
        default=False, description="In place of packages: remove unused dependencies."
    )
    keep_recommended: bool = Field(
        default=True, description="false lets an autoremove take what is only a weak dependency."
    )
    exclude: Annotated[tuple[Pattern, ...], BeforeValidator(listed)] = Field(
        default=(), description="What an upgrade or an autoremove leaves alone."
    )

    @field_validator("packages", mode="before")
    @classmethod
    def _from_shorthand(cls, value: object) -> object:
        if isinstance(value, dict):
            return [{"name": name, "version": version} for name, version in value.items()]
        return listed(value)

    @field_validator("env")
    @classmethod
    def _check_root(cls, value: dict[str, Secret]) -> dict[str, Secret]:
        for name in value.keys() & {"DPKG_ROOT", "DPKG_ADMINDIR"}:
            raise ValueError(f"{name} would send the packages to another system")
        return value

    @model_validator(mode="after")
    def _check_kind(self) -> "PackageState":
        kinds = [kind for kind in _KEYS_OF_KIND if getattr(self, kind)]
        if len(kinds) > 1:
            raise ValueError(f"{' and '.join(kinds)} need a state each")
        if self.model_fields_set.isdisjoint(_KEYS_OF_KIND):
            raise ValueError(
                "a state needs packages, upgrade, autoremove, repository, module, run or use"
            )
        own = _KEYS_OF_KIND[kinds[0] if kinds else "packages"]
        for kind, keys in _KEYS_OF_KIND.items():
            for key in self.model_fields_set.intersection(keys).difference(own):
                if self.sets(key):
                    raise ValueError(f"{key} goes with {kind}")
        return self

    @model_validator(mode="after")
    def _check_removal(self) -> "PackageState":
        if self.autoremove and self.ensure == "latest":
            raise ValueError("with autoremove, ensure can only be removed or purged")
        if self.removes and self.hold:
            raise ValueError(f"a package that is {self.ensure} cannot be held")
        if self.removes and any(item.file or item.url for item in self.packages):
            raise ValueError(f"packages are {self.ensure} by name, not by file")
        if self.removes and self.debconf:
            raise ValueError(f"a package that is {self.ensure} takes no debconf answers")
        if self.timeout and not (self.onlyif or self.unless):
            raise ValueError("timeout limits onlyif and unless, and this state has neither")
        return self

    @property
    def removes(self) -> bool:
        return self.autoremove or self.ensure in ("removed", "purged")

    @property
    def runs_last(self) -> bool:
        """Tells whether it must wait for other states, which decide what is unused."""
        return self.autoremove

    @property
    def wants_newest(self) -> bool:
        return self.ensure == "latest" or self.upgrade is not None

    @property
    def secrets(self) -> list[Secret]:
        return [*super().secrets, *(secret for item in self.packages for secret in item.secrets)]

    def _masks(self, path: KeyPath) -> bool:
        """An answer without this type is masked once its template shows it to be a password."""
        if path[0] == "debconf":
            return self.debconf[str(path[1])].type == "password"
        return super()._masks(path)

    @property
    def summary(self) -> str:
        """Says in a few words what the state asks for."""
        but = f" but {', '.join(self.exclude)}" if self.exclude else ""
        if self.upgrade or self.autoremove:
            return (f"upgrade {self.upgrade}" if self.upgrade else "autoremove") + but
        return ", ".join(map(str, self.packages))

    def sets(self, key: str) -> bool:
        """Tells whether the state gives the key another value than its default."""
        usual = PackageState.model_fields[key].get_default(call_default_factory=True)
        return key in self.model_fields_set and bool(getattr(self, key) != usual)


def with_defaults(fields: Mapping[str, Value], defaults: Mapping[str, Value]) -> dict[str, Value]:
    """Adds to a state, as it was written, the defaults that go with its kind."""
    if fields.keys().isdisjoint(_KEYS_OF_KIND):
        return dict(fields)
    ensure: Any = fields.get("ensure")
    removes = getattr(ensure, "value", ensure) in ("removed", "purged")  # It may be a `Node`.
    installs = "packages" in fields and not removes
    taken = {k: value for k, value in defaults.items() if installs or k in _OF_ANY_TRANSACTION}
    return {**taken, **fields}
