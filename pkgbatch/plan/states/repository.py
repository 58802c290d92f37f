"""Defines the state of a repository, with its addresses for apt and rpm, and its key."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Optional, Union

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from pkgbatch.plan.secrets import SecretLine
from pkgbatch.plan.states.base import BaseState, listed, matching
from pkgbatch.plan.strict import Strict
from pkgbatch.plan.urls import AnyAddress, Login, MirrorListUrl, PathOrUrl, Url
from pkgbatch.protocol.secret import Secret
from pkgbatch.text import quote

_MAX_NUMBER = 2**31 - 1
"""dnf keeps its numbers in 32 bits."""
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _words(value: object) -> object:
    return value.split() if isinstance(value, str) else value


def _url_list(value: object) -> object:
    """Splits URLs as a .repo file has them. A comma within a URL stays."""
    if isinstance(value, str) and re.match(r"\s*[\w+.-]+:/", value):
        return re.split(r",?\s+|,(?=\w+://)", value.strip())
    return listed(value) if value != "" else ()


def _patterns(value: object) -> object:
    texts = listed(value)
    if isinstance(texts, (list, tuple)) and all(isinstance(text, str) for text in texts):
        return " ".join(texts).replace(",", " ").split()
    return value


def _line(value: str) -> str:
    if not value.strip() or not value.isprintable():
        raise ValueError("must be one line of printable text")
    return value.strip()


def _duration(value: object) -> str:
    text = str(value)
    found = re.fullmatch(r"([0-9]{1,10}(?:\.[0-9]+)?)([smhd]?)", text.lower())
    if text in ("never", "-1") or (found and float(found[1]) * _SECONDS[found[2]] <= _MAX_NUMBER):
        return text
    raise ValueError(f"{quote(text)} is not a time such as 300, 90m, 6h, 7d or never")


def _fingerprint(value: str) -> str:
    digits = "".join(value.upper().removeprefix("0X").split())
    if not re.fullmatch(r"[0-9A-F]{40}|[0-9A-F]{64}", digits):
        raise ValueError(f"{quote(value)} is not a whole fingerprint: 40 or 64 hexadecimal digits")
    return digits


def _keys(value: object) -> object:
    return () if value is None else (value,) if isinstance(value, Url) else _url_list(value)


# None of these can hold white space or a comment, so none can add a field or a line to a file.
Word = Annotated[
    str, matching(r"[\w$./][\w${}()./+~:@%-]*", "one word of letters, digits and ./+~:@%-")
]
Words = Annotated[tuple[Word, ...], BeforeValidator(_words)]
Addresses = Annotated[tuple[AnyAddress, ...], BeforeValidator(_words)]
BaseUrls = Annotated[tuple[AnyAddress, ...], BeforeValidator(_url_list)]
Pattern = Annotated[str, matching(r"[][\w*?!^.+~:${}-]+", "a package's name, or a pattern of one")]
Patterns = Annotated[tuple[Pattern, ...], BeforeValidator(_patterns)]
HostPath = Annotated[
    str, matching(r"/[\w${}./+~:@=,-]+", "an absolute path of letters, digits and ./+~:@=,-")
]
Duration = Annotated[str, BeforeValidator(_duration)]
Line = Annotated[str, AfterValidator(_line)]
Keys = Annotated[tuple[PathOrUrl, ...], BeforeValidator(_keys)]
Fingerprint = Annotated[str, AfterValidator(_fingerprint)]
Fingerprints = Annotated[tuple[Fingerprint, ...], BeforeValidator(listed)]


class _Server(Strict):
    """This base has the login, which is written the same way for apt and for rpm."""

    username: Optional[SecretLine] = Field(default=None, description="Or a token by itself.")
    password: Optional[SecretLine] = Field(default=None, description="Goes with username.")

    @model_validator(mode="after")
    def _check_login(self) -> "_Server":
        if self.password is not None and self.username is None:
            raise ValueError("password goes with username")
        if self.username is not None and any(url.userinfo for url in self._urls()):
            raise ValueError("a URL has a login too; give it there or as username, not both")
        return self

    @abstractmethod
    def _urls(self) -> Sequence[Url]: ...

    @property
    def login(self) -> Optional[Login]:
        return None if self.username is None else Login(self.username, self.password or Secret(""))

    @property
    def secrets(self) -> list[Secret]:
        """A username beside a password is no secret: masking `deploy` would spoil the output."""
        own = self.password or self.username
        in_urls = [secret for url in self._urls() for secret in url.secrets]
        return [own, *in_urls] if own else in_urls

    @property
    def addresses(self) -> list[Url]:
        """These are the URLs, each with the login to use for it."""
        login = self.login
        return [url.with_login(login) if login and url.server else url for url in self._urls()]


class AptSource(_Server):
    uris: Addresses = Field(min_length=1, description="Where it is.")
    suites: Words = Field(min_length=1, description="Such as $codename; ./ for a flat repository.")
    components: Words = Field(default=(), description="Such as main; none for a flat repository.")
    architectures: Words = Field(default=(), description="By default, all of the host's.")
    priority: Optional[int] = Field(
        default=None, ge=-32767, le=32767, description="A pin. apt's default is 500; higher wins."
    )

    @model_validator(mode="after")
    def _check(self) -> "AptSource":
        for suite in self.suites:
            if suite.endswith("/") == bool(self.components):
                raise ValueError(
                    f"the suite {quote(suite)} ends in /, and so takes no components"
                    if self.components
                    else f"the suite {quote(suite)} needs components, or a / at its end"
                )
        if self.priority == 0:
            raise ValueError("apt has no priority 0")
        return self

    def _urls(self) -> Sequence[Url]:
        return self.uris


class RpmSource(_Server):
    """The keys are those of a .repo file. One that is None is left to the host's settings."""

    name: Optional[Line] = Field(default=None, description="What dnf calls it; by default, the id.")
    baseurl: BaseUrls = Field(
        default=(), description="Where it is; may have $releasever and $basearch."
    )
    metalink: Optional[MirrorListUrl] = Field(default=None, description="In place of baseurl.")
    mirrorlist: Optional[MirrorListUrl] = Field(default=None, description="In place of baseurl.")
    priority: Optional[int] = Field(
        default=None, ge=1, le=_MAX_NUMBER, description="dnf's default is 99; lower wins."
    )
    enabled: bool = Field(default=True, description="false: only for states with from_repo.")
    gpgcheck: Optional[bool] = Field(
        default=None, description="false, beside repo_gpgcheck: only the metadata is signed."
    )
    repo_gpgcheck: Optional[bool] = Field(
        default=None, description="The key must have signed the metadata."
    )
    module_hotfixes: Optional[bool] = Field(
        default=None, description="No module stream hides its packages."
    )
    exclude: Patterns = Field(default=(), description="Hide these of its packages.")
    includepkgs: Patterns = Field(default=(), description="Hide all its packages but these.")
    cost: Optional[int] = Field(
        default=None, ge=0, le=_MAX_NUMBER, description="For equal builds; lower than 1000 wins."
    )
    skip_if_unavailable: Optional[bool] = Field(
        default=None, description="Once it is set up, installs go on while it is down."
    )
    metadata_expire: Optional[Duration] = Field(
        default=None, description="Such as 300, 6h or never."
    )
    countme: Optional[bool] = Field(default=None, description="Let the mirrors count this host.")
    sslverify: Optional[bool] = Field(default=None, description="false: accept any certificate.")
    sslcacert: Optional[HostPath] = Field(default=None, description="The authorities to trust.")
    sslclientcert: Optional[HostPath] = Field(default=None, description="The host's certificate.")
    sslclientkey: Optional[HostPath] = Field(default=None, description="That certificate's key.")

    @model_validator(mode="after")
    def _check(self) -> "RpmSource":
        if not (self.baseurl or self.metalink or self.mirrorlist):
            raise ValueError("needs baseurl, metalink or mirrorlist")
        return self

    @property
    def tls(self) -> dict[str, Union[str, bool]]:
        return {key: value for key, value in self if key.startswith("ssl") and value is not None}

    def _urls(self) -> Sequence[Url]:
        return [*self.baseurl, *filter(None, (self.metalink, self.mirrorlist))]


class RepositoryDefinition(Strict):
    apt: Optional[AptSource] = Field(default=None, description="Without it, nothing on apt.")
    rpm: Optional[RpmSource] = Field(default=None, description="Without it, nothing on rpm.")
    key: Keys = Field(default=(), description="Paths or URLs; armoured or binary.")
    fingerprint: Fingerprints = Field(
        default=(), description="Of the key. Required if that comes over plain http."
    )
    trusted: bool = Field(default=False, description="In place of a key: check no signatures.")

    @model_validator(mode="after")
    def _check(self) -> "RepositoryDefinition":
        if self.key and self.trusted:
            raise ValueError("trusted: true would turn off the check of the key; give one of them")
        if self.fingerprint and not self.key:
            raise ValueError("fingerprint goes with key")
        schemes = {key.scheme for key in self.key if isinstance(key, Url)}
        if schemes & {"http://", "ftp://"} and not self.fingerprint:
            raise ValueError("a key that does not come over https needs a fingerprint")
        if self.rpm:
            self._check_rpm(self.rpm, is_over_tls="https://" in schemes)
        return self

    def _check_rpm(self, rpm: RpmSource, *, is_over_tls: bool) -> None:
        if self.trusted and (rpm.gpgcheck or rpm.repo_gpgcheck):
            check = "gpgcheck" if rpm.gpgcheck else "repo_gpgcheck"
            raise ValueError(f"{check} needs a key, and trusted: true has none")
        if rpm.gpgcheck is False and not (rpm.repo_gpgcheck or self.trusted):
            raise ValueError(
                "gpgcheck: false needs repo_gpgcheck: true, or no signature would be checked; "
                "if that is meant, write trusted: true in place of the key"
            )
        if rpm.sslverify is False and is_over_tls and not self.fingerprint:
            raise ValueError("with sslverify: false, a key from a URL needs a fingerprint")


class RepositoryState(BaseState):
    """This state says that a repository must be there, or gone. Its id names the files."""

    keys_of_kind: ClassVar = ("repository",)
    noun: ClassVar = "repository"
    is_simulated: ClassVar = True
    refresh: ClassVar[bool] = True
    """A change makes the metadata stale, as a step with `refresh: true` does."""

    repository: RepositoryDefinition = Field(
        description="Its address for each family, and its key."
    )
    ensure: Literal["installed", "removed"] = Field(
        default="installed", description="removed takes its files away."
    )

    @field_validator("id")
    @classmethod
    def _check_id(cls, value: str) -> str:
        # apt skips a file with any other character in its name, and dnf the section [main].
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", value, re.ASCII) or value == "main":
            raise ValueError(
                "a repository's id names its files: up to 100 letters, digits and _.-, and not main"
            )
        return value

    @field_validator("repository", mode="before")
    @classmethod
    def _from_nothing(cls, value: object) -> object:
        return {} if value is None else value

    @model_validator(mode="after")
    def _check(self) -> "RepositoryState":
        source = self.repository
        if self.ensure == "installed" and not (source.apt or source.rpm):
            raise ValueError("a repository needs apt, rpm or both")
        if self.ensure == "installed" and not (source.key or source.trusted):
            raise ValueError("a repository needs a key, or trusted: true")
        return self

    @property
    def secrets(self) -> list[Secret]:
        source = self.repository
        parts = (source.apt, source.rpm, *(key for key in source.key if isinstance(key, Url)))
        return [secret for part in parts if part for secret in part.secrets]

    @property
    def summary(self) -> str:
        """Says where the repository is. The addresses print without their credentials."""
        apt, rpm = self.repository.apt, self.repository.rpm
        parts: list[Sequence[object]] = [[*apt.uris, *apt.suites, *apt.components]] if apt else []
        parts += [rpm.addresses] if rpm else []
        places = "; ".join(" ".join(map(str, words)) for words in parts)
        return "removed" if self.ensure == "removed" else places

    @property
    def changes_repositories(self) -> bool:
        return True
