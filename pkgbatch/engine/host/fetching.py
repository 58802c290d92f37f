"""This module fills in the variables of a URL, and fetches a package or a key by it."""

from __future__ import annotations

import re

from pkgbatch import os_release
from pkgbatch.engine.host.host import Host
from pkgbatch.plan.urls import Url, mask_urls
from pkgbatch.providers import Provider, ProviderError

_VARIABLE = re.compile(r"\$codename(?![A-Za-z0-9])|\$\{codename\}")


def fetch(url: Url, provider: Provider, *, verified: bool, **tls: str | bool) -> str:
    """Returns the file's path. A manager's error may quote the URL, or one that it led to."""
    try:
        return provider.download(url.reveal(), verified=verified, **tls)
    except ProviderError as error:
        cause = mask_urls(re.sub(r"^cannot download \S+: ", "", str(error)))
        raise ProviderError(f"cannot download {url}: {cause}").because(error.reason) from None


def expand(text: str, host: Host) -> str:
    """Replaces `$codename` on apt, and the manager's own variables on rpm."""
    if "$" not in text:
        return text
    if host.family != "apt":
        return host.require("sources", "variables").expand(text)
    try:
        return with_codename(text)
    except ValueError as error:
        raise ProviderError(str(error)) from None


def with_codename(text: str) -> str:
    """Replaces `$codename`, which may be written without braces, or raises `ValueError`."""
    if not _VARIABLE.search(text):
        return text
    codename = os_release.codename(os_release.read())
    if not codename:
        raise ValueError(f"{os_release.PATH} has no VERSION_CODENAME; write the suite's name")
    return _VARIABLE.sub(codename, text)
