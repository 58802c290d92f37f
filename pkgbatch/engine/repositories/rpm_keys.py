"""The keys in rpm's database. rpm trusts each of them for every package, from any repository."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from pkgbatch.engine.repositories import keys
from pkgbatch.engine.repositories.disk import Disk
from pkgbatch.engine.repositories.keys import Keys
from pkgbatch.engine.repositories.site import Site
from pkgbatch.providers import ProviderError
from pkgbatch.workers.protocol import OWN_MARK

_GPGKEY = re.compile(r"^gpgkey\s*=(.*(?:\n[ \t].*)*)", re.MULTILINE)


def imported(site: Site, fingerprints: Collection[str]) -> list[str]:
    return site.provider.imported_keys(list(fingerprints)) if fingerprints else []


def retire(site: Site, view: Disk, dropped: Collection[str]) -> dict[str, str]:
    """Stops trusting those of a state's former keys that no repository of the view names."""
    going = set(imported(site, dropped))
    going -= _named_keys(site, view) if going else set()
    for name in sorted(going):
        if not site.context.dry_run:
            site.provider.replace_key(name, "")
    return {f"key {name}": "removed" for name in sorted(going)}


def renew(site: Site, old: Keys, new: Keys) -> None:
    """The managers import a key only once, and so would miss its new subkey or its revocation."""
    changed = [name for name in new if old.get(name, new[name]) != new[name]]
    if not site.context.dry_run:
        for name in imported(site, changed):
            site.provider.replace_key(name, keys.armoured(new[name], OWN_MARK))


def _named_keys(site: Site, view: Disk) -> set[str]:
    files = (view.texts(folder, ".repo") for folder in (view.layout.sources, *view.layout.others))
    settings = [
        value for texts in files for text in texts.values() for value in _GPGKEY.findall(text)
    ]
    named: set[str] = set()
    for url in set(site.provider.expand(" ".join(settings)).replace(",", " ").split()):
        if url.startswith("file:"):
            named.update(view.keys_in(Path("/", url.removeprefix("file:").lstrip("/"))))
            continue
        try:
            named.update(view.keys_in(Path(site.provider.download(url, verified=True))))
        except ProviderError:
            continue  # if that repository does need the key, its next install imports it again
    return named
