"""The one place where the whole URL of a package or a key goes to a provider."""

from __future__ import annotations

import re

from pkgbatch.plan.urls import Url, mask_urls
from pkgbatch.providers import ProviderError
from pkgbatch.providers.interface import CanAddSources


def fetch(url: Url, provider: CanAddSources, *, verified: bool) -> str:
    """Returns the file's path. A manager's error may quote the URL, or one that it led to."""
    try:
        return provider.download(url.reveal(), verified=verified)
    except ProviderError as error:
        cause = mask_urls(re.sub(r"^cannot download \S+: ", "", str(error)))
        raise ProviderError(f"cannot download {url}: {cause}").because(error.reason) from None
