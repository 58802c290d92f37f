"""Defines the URLs of a plan, which print without the passwords and tokens that they may hold."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Union
from urllib.parse import quote, unquote

from pydantic import PlainSerializer, PlainValidator, SerializationInfo, WithJsonSchema

from pkgbatch.protocol.secret import MASK, Secret

_PARTS = re.compile(r"([^:/]*:)?(?:(//)(?:([^/?]*)@)?([^/?#]*))?([^?]*)(?:\?(.*))?", re.DOTALL)
_IN_TEXT = re.compile(r"[a-z][a-z0-9+.-]{0,30}://\S*[^\s'\",.:;)\]]")
_FILE_NAME = re.compile(r".+\.(?:u?deb|rpm|asc|gpg|key|pub)|(?:RPM-)?GPG-KEY.*")
_SERVER = re.compile(r"(?:\[[^]]*\]|[^:]*)(?::\d*|:\$.*)?")
_PUBLIC_PARAMETERS = ("repo", "arch", "release", "infra", "content", "country", "protocol")
"""The distributions' mirror services take these. Any other parameter may be a token."""


class Login(NamedTuple):
    username: Secret
    password: Secret

    @property
    def secrets(self) -> list[Secret]:
        """The password is the secret. A username without a password is a secret token."""
        return [self.password if self.password.reveal() else self.username]


class Url(Secret):
    """This is the URL of a file. Any part may be a token, except the host and a usual file name."""

    __slots__ = ("path", "query", "scheme", "server", "userinfo")

    def __init__(self, value: str) -> None:
        super().__init__(value)
        parts = _PARTS.fullmatch(value)
        assert parts, "every part is optional"
        scheme, slashes, self.userinfo, self.server, self.path, self.query = parts.groups("")
        self.scheme = scheme + slashes

    @property
    def login(self) -> Login | None:
        username, _, password = self.userinfo.partition(":")
        pair = (Secret(unquote(part, errors="surrogateescape")) for part in (username, password))
        return Login(*pair) if self.userinfo else None

    @property
    def secrets(self) -> list[Secret]:
        """These parts are masked in other programs' output, where they may appear by themselves."""
        parts = [
            self.userinfo.partition(":")[2] or self.userinfo,
            self.server + self.path if self.path != self._shown_path() else "",
            self.query if self._tokens else "",
        ]
        decoded = self.login.secrets if self.login else []
        return [*map(Secret, filter(None, parts)), *decoded]

    @property
    def has_credentials(self) -> bool:
        return bool(self.userinfo or self._tokens)

    def with_login(self, login: Login | None) -> Url:
        """Returns the URL with this login in place of its own, or with no login."""
        parts = (quote(part.reveal(), safe="", errors="surrogateescape") for part in login or ())
        userinfo = ":".join(parts).removesuffix(":")
        rest = self.reveal()[len(self.scheme) :].removeprefix(f"{self.userinfo}@")
        return type(self)(f"{self.scheme}{userinfo}{'@' if userinfo else ''}{rest}")

    @property
    def _tokens(self) -> list[str]:
        parameters = (word.partition("=") for word in self.query.split("&") if word)
        return [
            value or name
            for name, _, value in parameters
            if name not in _PUBLIC_PARAMETERS and not value.startswith("$")
        ]

    def _shown_path(self) -> str:
        folder, _, name = self.path.rpartition("/")
        if self.scheme.startswith("file:") or not self.path.strip("/"):
            return self.path
        return f"/{MASK}" * bool(folder) + f"/{name}" if _FILE_NAME.fullmatch(name) else f"/{MASK}"

    def _shown_query(self) -> str:
        return MASK

    def __str__(self) -> str:
        userinfo = f"{MASK}@" if self.userinfo else ""
        query = f"?{self._shown_query()}" if self.query else ""
        return f"{self.scheme}{userinfo}{self.server}{self._shown_path()}{query}"

    def __format__(self, layout: str) -> str:
        return format(str(self), layout)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class Address(Url):
    """This is the URL of a repository. Its path is public, as the managers name files after it."""

    __slots__ = ()

    @property
    def secrets(self) -> list[Secret]:
        return [*super().secrets, *map(Secret, self._tokens)]

    def _shown_path(self) -> str:
        return self.path

    def _shown_query(self) -> str:
        return MASK if self._tokens else self.query


def mask_urls(text: str) -> str:
    """Returns the text with each URL masked as the URL of a download is."""
    return _IN_TEXT.sub(lambda found: str(Url(found[0])), text)


def has_credentials(text: str) -> bool:
    """Returns whether any repository address in the text has a login or a token."""
    return any(Address(url).has_credentials for url in _IN_TEXT.findall(text))


def _reader(kind: type[Url], pattern: str, what: str) -> Callable[[object], Url]:
    """Returns a validator. It never quotes a bad URL, in which any part may be the password."""

    def read(value: object) -> Url:
        text = value.reveal() if isinstance(value, Url) else value
        if not isinstance(text, str) or not re.fullmatch(pattern, text):
            raise ValueError(f"is not {what}")
        if MASK in text:
            raise ValueError(f"has {MASK} for a part that pkgbatch left out; give the whole URL")
        url = kind(text)
        if url.scheme in ("http://", "https://", "ftp://") and not _SERVER.fullmatch(url.server):
            raise ValueError("has no number as its port; in a password, write / ? # as %2F %3F %23")
        return url

    return read


_FETCHABLE = r"(?:https?|ftp|file)://[!-~]+", "an http, https, ftp or file URL"
_read_url = _reader(Url, *_FETCHABLE)


def read_address(text: str) -> Address:
    """Reads the URL of a folder, or raises `ValueError`."""
    return Address(_read_url(text).reveal())


def _path_or_url(value: object) -> str | Url:
    if isinstance(value, Url) or (isinstance(value, str) and "://" in value):
        return _read_url(value)
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError("must be a path or a URL")
    return value


def _dumped(value: str | Url, info: SerializationInfo) -> Any:
    if isinstance(value, Url) and isinstance(info.context, dict) and info.context.get("reveal"):
        return value.reveal()
    return str(value) if info.mode_is_json() else value


_DUMPED = PlainSerializer(_dumped)
_TEXT = WithJsonSchema({"type": "string"})
# Only the host knows which schemes its manager has a method for.
_ANY_SCHEME = r"[a-z][a-z0-9+.-]*:/[!-~]+", "an http URL, or another such as file:/srv"

FileUrl = Annotated[Url, PlainValidator(_read_url), _DUMPED, _TEXT]
PathOrUrl = Annotated[Union[str, Url], PlainValidator(_path_or_url), _DUMPED, _TEXT]
AnyAddress = Annotated[Address, PlainValidator(_reader(Address, *_ANY_SCHEME)), _DUMPED, _TEXT]
MirrorListUrl = Annotated[Address, PlainValidator(_reader(Address, *_FETCHABLE)), _DUMPED, _TEXT]
