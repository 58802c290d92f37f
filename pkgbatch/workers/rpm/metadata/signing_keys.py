"""This module lists and replaces the keys that rpm keeps as `gpg-pubkey` packages."""

import os

from pkgbatch.filesystem import files
from pkgbatch.workers.runtime import system

MYPY = False
if MYPY:
    from typing import List, Sequence


def imported_keys(fingerprints):
    # type: (Sequence[str]) -> List[str]
    versions = _key_versions()
    return [name for name in fingerprints if _version_of(name, versions)]


def replace_key(fingerprint, text, folder):
    # type: (str, str, str) -> None
    """Deletes the old copy first, which rpm may otherwise keep. Without `text`, it only deletes."""
    version = _version_of(fingerprint, _key_versions())
    if version and not system.succeeds(["rpmkeys", "--delete", version]):  # It needs rpm 4.20.
        system.output_of(["rpm", "--erase", "--allmatches", "gpg-pubkey-" + version])
    if text:
        path = os.path.join(folder, "key.asc")
        files.write(path, text.encode("ascii"), files.PUBLIC)
        system.succeeds(["rpmkeys", "--import", path])  # rpm may well refuse a revoked key.


def _key_versions():
    # type: () -> List[str]
    return system.output_of(["rpm", "-qa", "--queryformat", "%{VERSION}\n", "gpg-pubkey"]).split()


def _version_of(fingerprint, versions):
    # type: (str, List[str]) -> str
    """Finds a key's `gpg-pubkey` version: the fingerprint in rpm 6, and the id's end before."""
    whole = fingerprint.lower()
    short = whole[-8:] if len(whole) == 40 else whole[8:16]
    return next((version for version in versions if version in (whole, short)), "")
