"""apt reads no source at all if two entries for one repository differ in their key settings.

So the files of repository states follow whatever else the host has for the same repository.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pkgbatch.features.repositories import keys
from pkgbatch.features.repositories.apt_entries import OwnSource, SourceEntry, Trust, entries
from pkgbatch.features.repositories.disk import Changes, Disk
from pkgbatch.features.repositories.keys import Keys
from pkgbatch.features.repositories.own_files import Paths
from pkgbatch.plan.urls import Address


class Agreement(NamedTuple):
    changes: Changes
    clashes: dict[str, str]
    """These states cannot follow, for the given cause. `changes` disables their files."""
    followers: set[str]
    """These states rely on the key setting of a file that is not pkgbatch's."""


class _Clash(Exception):
    pass


def agree(disk: Disk) -> Agreement:
    every = entries(disk)
    sources = dict(_own_sources(every, disk))
    changes: dict[Path, str] = {}
    clashes = {}
    followers = set()
    for path, source in sources.items():
        usual = source.own_trust(_key_of(path, disk))
        own = [entry for entry in every if entry.path == path]
        shared = {}
        try:
            for entry in own:
                peers = [other for other in every if other.release == entry.release]
                trust = _shared_trust(entry._replace(trust=usual), peers, sources, disk)
                shared[entry.uri, entry.suite] = trust
                if trust != usual and any(peer.path not in sources for peer in peers):
                    followers.add(path.stem)
        except _Clash as clash:
            clashes[path.stem] = str(clash)
            changes[path] = source.render(usual, enabled=False)
            continue
        if any(shared[entry.uri, entry.suite] != entry.trust for entry in own):
            changes[path] = source.render(usual, shared)
    return Agreement(changes, clashes, followers)


def _own_sources(every: Sequence[SourceEntry], disk: Disk) -> Iterator[tuple[Path, OwnSource]]:
    for path in dict.fromkeys(entry.path for entry in every):
        if path.suffix == ".sources" and disk.own(path):
            source = OwnSource.read(disk.own(path))
            # A copy that somebody made of a state's file has no key under its name.
            if source.trusted or disk.own(_key_of(path, disk)):
                yield path, source


def _shared_trust(
    own: SourceEntry, peers: Sequence[SourceEntry], sources: dict[Path, OwnSource], disk: Disk
) -> Trust:
    """`peers` are all the entries for its repository, itself among them."""
    foreign = [peer for peer in peers if peer.path not in sources]
    if not foreign:
        return _trust_among_states(own, peers, sources, disk)
    other = next((peer for peer in foreign if peer.trust.signed_by), foreign[0])
    if own.trust.trusted:
        return other.trust
    if other.trust.trusted:
        raise _clash(own, other, "with trusted=yes", "drop that option there")
    named = disk.keys_in(Path(own.trust.signed_by))
    if not other.trust.signed_by:
        # apt lets a later entry name a key that the earlier ones leave open, but not the reverse.
        if all(peer.path in sources for peer in peers[_first_own(peers, sources) :]):
            return _trust_among_states(own, peers, sources, disk)
        used = {name: key for name, key in _global_keys(disk).items() if name in named}
        if not used:
            raise _clash(own, other, "without a key", f"give it signed-by={own.trust.signed_by}")
    else:
        used = dict(_keys_of(other.trust.signed_by, disk))
    if flaw := _flaw(used, named):
        is_path = other.trust.signed_by.startswith("/")
        keyring = other.trust.signed_by if is_path else "its own key setting"
        raise _clash(own, other, f"with {keyring}, which {flaw}", "give both the same key")
    return other.trust


def _flaw(used: Keys, named: Keys) -> str:
    """Says why a state that names these keys cannot rely on another file's, if it cannot."""
    if not used:
        return "holds no readable key"
    if not used.keys() <= named.keys():
        return "has a key that this state does not name"
    if any(keys.is_revoked(named[name]) and not keys.is_revoked(used[name]) for name in used):
        return "lacks the revocation of its key"
    return ""


def _first_own(peers: Sequence[SourceEntry], sources: dict[Path, OwnSource]) -> int:
    return next(place for place, peer in enumerate(peers) if peer.path in sources)


def _trust_among_states(
    own: SourceEntry, peers: Sequence[SourceEntry], sources: dict[Path, OwnSource], disk: Disk
) -> Trust:
    """Each state's key has verified the repository by itself, so the states use them all."""
    paths = dict.fromkeys(peer.path for peer in peers if peer.path in sources)
    keyrings = [str(_key_of(path, disk)) for path in paths if not sources[path].trusted]
    return Trust(" ".join(keyrings)) if keyrings else own.trust


def _key_of(source: Path, disk: Disk) -> Path:
    return Paths.of(source.stem, "apt", disk).key


def _keys_of(signed_by: str, disk: Disk) -> Keys:
    """The setting is a key itself, or fingerprints, or paths."""
    if "-----BEGIN" in signed_by:
        try:
            return keys.read(signed_by.encode())
        except ValueError:
            return {}
    words = signed_by.split()
    fingerprints = {word.rstrip("!").upper(): b"" for word in words if re.fullmatch(r"\w+!?", word)}
    return fingerprints or keys.merged(disk.keys_in(Path(word)) for word in words)


def _global_keys(disk: Disk) -> Keys:
    folder = Path(disk.layout.keys).parent
    keyrings = [folder / "trusted.gpg", *(folder / "trusted.gpg.d").glob("*")]
    return keys.merged(map(disk.keys_in, keyrings))


def _clash(own: SourceEntry, other: SourceEntry, how: str, cure: str) -> _Clash:
    return _Clash(
        f"{other.path} also has {Address(own.uri)} {own.suite}, {how}, and apt takes only "
        f"one Signed-By for a repository; {cure}, or remove that entry"
    )
