"""This module moves a repository's login out of its URLs, to where the manager keeps logins.

Where that place will not do, they stay in the URLs, and the source file is private.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pkgbatch.features.repositories.disk import Disk
from pkgbatch.features.repositories.own_files import HEADER
from pkgbatch.plan.states.repository import RpmSource
from pkgbatch.plan.urls import Address, Login, Url
from pkgbatch.protocol.secret import Secret
from pkgbatch.providers import Provider

_SCHEMES = ("http://", "https://", "ftp://", "tor+http://", "tor+https://")
"""apt's other methods do not read auth.conf."""


class _AuthEntry(NamedTuple):
    """This is one entry of auth.conf. apt takes the first that covers a URL."""

    machine: str
    login: Login

    def covers(self, other: _AuthEntry) -> bool:
        own, theirs = self.url, other.url
        on_any_port = not own.path and theirs.server.startswith(f"{own.server}:")
        same_server = own.server == theirs.server or on_any_port
        return own.scheme == theirs.scheme and same_server and theirs.path.startswith(own.path)

    @property
    def url(self) -> Address:
        return Address(self.machine if "://" in self.machine else f"https://{self.machine}")

    def render(self) -> str:
        username, password = map(Secret.reveal, self.login)
        fields = {"machine": self.machine, "login": username, "password": password}
        return " ".join(f"{name} {value}" for name, value in fields.items() if value) + "\n"


def for_apt(uris: Sequence[str], path: Path, disk: Disk) -> tuple[list[str], str | None]:
    """Returns the URIs for the source file, and the text for its file in auth.conf.d."""
    earlier, later = _other_entries(path, disk) if any("@" in uri for uri in uris) else ([], [])
    own: list[_AuthEntry] = []
    placed = []
    for uri in uris:
        entry = _entry_for(Address(uri))
        if entry and not _clashes(entry, [*earlier, *own], later):
            own.append(entry)
            placed.append(Address(uri).with_login(None).reveal())
        else:
            placed.append(uri)
    return placed, HEADER + "".join(entry.render() for entry in own) if own else None


def _entry_for(url: Url) -> _AuthEntry | None:
    """auth.conf has no quotes, so it cannot hold white space."""
    login = url.login
    words = [part.reveal() for part in login or ()]
    if not login or url.scheme not in _SCHEMES or url.query:
        return None
    if any(" " in word or not word.isprintable() for word in words):
        return None
    start, variable, _ = url.path.partition("$(ARCH)")
    path = start if variable else f"{start.rstrip('/')}/"
    return _AuthEntry(url.scheme + url.server + path, login)


def _clashes(entry: _AuthEntry, earlier: Sequence[_AuthEntry], later: Sequence[_AuthEntry]) -> bool:
    """Tells whether this source would get another's login, or another would get this one's."""
    pairs = [*((other, entry) for other in earlier), *((entry, other) for other in later)]
    return any(first.covers(second) and first.login != second.login for first, second in pairs)


def _other_entries(own: Path, disk: Disk) -> tuple[list[_AuthEntry], list[_AuthEntry]]:
    """Returns the entries that apt reads before this file, and those that it reads after it."""
    main = Path(disk.layout.logins).with_suffix("")
    first = disk.texts(str(main.parent), main.name).get(main, "")
    parts = disk.texts(disk.layout.logins, ".conf")
    earlier = [first, *(text for path, text in parts.items() if path < own)]
    later = [text for path, text in parts.items() if path > own]
    return [e for t in earlier for e in _entries(t)], [e for t in later for e in _entries(t)]


def _entries(text: str) -> Iterator[_AuthEntry]:
    for machine, rest in re.findall(r"(?s)(?<!\S)machine\s+(\S+)(.*?)(?=\smachine\s|$)", text):
        fields = dict(re.findall(r"(?<!\S)(login|password)\s+(\S+)", rest))
        login = Login(Secret(fields.get("login", "")), Secret(fields.get("password", "")))
        yield _AuthEntry(machine, login)


def for_rpm(source: RpmSource, provider: Provider) -> tuple[Sequence[Url], Login | None]:
    """Returns the base URLs, and the login for `username` and `password`. Raises `ValueError`.

    The managers send those to every mirror, so a URL's login moves only if all have the same.
    """
    has_mirrors = bool(source.metalink or source.mirrorlist)
    if login := source.login:
        if _is_read_as_written(login, provider):
            return source.baseurl, login
        if has_mirrors:
            raise ValueError(
                "the manager would misread this username or password in a .repo file; "
                "percent-encode it in the URL instead"
            )
        return source.addresses, None
    login, *others = {url.login for url in source.addresses}
    has_variables = any("$" in url.userinfo for url in source.baseurl)
    if not login or others or has_mirrors or has_variables:
        return source.baseurl, None
    if not _is_read_as_written(login, provider):
        return source.baseurl, None
    return [url.with_login(None) for url in source.baseurl], login


def _is_read_as_written(login: Login, provider: Provider) -> bool:
    username, password = (part.reveal() for part in login)
    if provider.name == "yum" and not (password and (username + password).isascii()):
        return False  # yum sends no name without a password, and crashes on other letters.
    return ":" not in username and all(
        text.isprintable()
        and not re.search(r"""^["' ]| $| [;#]|%\(|\\""", text)
        and ("$" not in text or provider.expand(text) == text)
        for text in (username, password)
    )
