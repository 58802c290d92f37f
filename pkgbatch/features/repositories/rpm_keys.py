"""This module keeps the keys in rpm's database, which rpm trusts for any repository's packages."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from pkgbatch.features.repositories import keys
from pkgbatch.features.repositories.disk import Disk
from pkgbatch.features.repositories.keys import Keys
from pkgbatch.features.repositories.own_files import Ownership, keys_of_all_states
from pkgbatch.features.repositories.site import Site
from pkgbatch.protocol.records import OWN_MARK
from pkgbatch.providers import ProviderError

_GPGKEY = re.compile(r"^gpgkey\s*=(.*(?:\n[ \t].*)*)", re.MULTILINE)


def follow(site: Site, view: Disk, name: str, *, has_key: bool) -> tuple[list[str], dict[str, str]]:
    """Makes rpm's database follow a state's key file, before that is written.

    Returns the keys that rpm has only because of repository states, and what became of any other.
    """
    path = site.paths(name).key
    ownership = Ownership.read(name)
    old = site.disk.keys_in(path)
    new = view.keys_in(path) if has_key else {}
    own = set(old if ownership is None else ownership.own_keys)
    if arriving := new.keys() - old.keys():
        own |= arriving - (set(_imported(site, arriving)) - keys_of_all_states())
    changes = _retire(site, view, own - new.keys())
    _renew(site, old, new)
    return sorted(own & new.keys()), changes


def _imported(site: Site, fingerprints: Collection[str]) -> list[str]:
    return site.provider.imported_keys(list(fingerprints)) if fingerprints else []


def _retire(site: Site, view: Disk, dropped: Collection[str]) -> dict[str, str]:
    """Stops trusting those of a state's former keys that no repository of the view names."""
    going = set(_imported(site, dropped))
    if going:
        going -= _named_keys(site, view)
    if not site.context.dry_run:
        for name in sorted(going):
            site.provider.replace_key(name, "")
    return {f"key {name}": "removed" for name in sorted(going)}


def _renew(site: Site, old: Keys, new: Keys) -> None:
    """The managers import a key only once, and so would miss its new subkey or its revocation."""
    changed = [name for name in new if old.get(name, new[name]) != new[name]]
    changed += [name for name in new if name not in old and keys.has_revocation(new[name])]
    if not site.context.dry_run:
        for name in _imported(site, changed):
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
            continue  # If that repository does need the key, its next install imports it again.
    return named
