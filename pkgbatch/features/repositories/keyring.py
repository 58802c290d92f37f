"""A `Keyring` makes a repository state's key file from the paths and URLs that it names."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pkgbatch.engine.context import Context
from pkgbatch.engine.host.fetching import fetch, with_codename
from pkgbatch.features.repositories import keys
from pkgbatch.features.repositories.keys import Keys
from pkgbatch.plan.states import RepositoryState
from pkgbatch.plan.states.repository import RpmSource
from pkgbatch.plan.urls import Url
from pkgbatch.protocol.records import OWN_MARK
from pkgbatch.providers import Provider, ProviderError
from pkgbatch.text import listing

_MAX_BYTES = 4 * 2**20
_BLOCK = re.compile(r"-----BEGIN[^\n]*\nComment: ([^\n]*)\n.*?-----END[^\n]*\n", re.DOTALL)
_UNUSED = "; nothing is from "


class Keyring:
    """Each key's comment says which URLs it came from, so that most runs need no network."""

    def __init__(
        self, state: RepositoryState, family: str, provider: Provider, context: Context
    ) -> None:
        self._state = state
        self._provider = provider
        self._context = context
        self._fingerprints = state.repository.fingerprint
        expand = with_codename if family == "apt" else provider.expand
        self._places = [_expanded(key, expand) for key in state.repository.key]
        self._urls = [place for place in self._places if isinstance(place, Url)]
        self._fetched: dict[Url, Keys] = {}
        server = state.repository.apt if family == "apt" else state.repository.rpm
        addresses = server.addresses if server else ()
        self._logins = {(url.scheme, url.server): url.login for url in addresses if url.login}
        tls = server.tls if isinstance(server, RpmSource) else {}
        self._tls = {k: expand(v) if isinstance(v, str) and "$" in v else v for k, v in tls.items()}

    @property
    def is_fetched(self) -> bool:
        """Tells whether this run has asked each URL. It asks only once."""
        return all(url in self._fetched for url in self._urls)

    def updated(self, present: str, *, fetch: bool) -> str:
        """Returns the present file with what is new of its own keys, such as a revocation."""
        offered = keys.merged(self._keys_at(place, present, fetch) for place in self._places)

        def update(block: re.Match[str]) -> str:
            ((name, key),) = keys.read(block[0].encode()).items()
            if offered.get(name, key) == key:
                return block[0]
            return keys.armoured(keys.merged([{name: key}, offered])[name], block[1])

        try:
            return _BLOCK.sub(update, present)
        except ValueError:  # The file is damaged, and will be written anew.
            return present

    def render(self, present: str) -> str:
        """Returns the text for a file that now has `present`, or nothing if there is no key."""
        found = {place: self._keys_at(place, present, fetch=False) for place in self._places}
        united = keys.merged(found.values())
        self._require_fingerprints(united)
        # Whatever else came with the keys that were asked for is not trusted.
        names = list(self._fingerprints or united)
        urls = self._urls
        unused = [self._tag(url) for url in urls if found[url].keys().isdisjoint(names)]
        blocks = []
        for name in names:
            tags = " ".join(self._tag(url) for url in urls if name in found[url])
            comment = f"{OWN_MARK} for {tags}" if tags else OWN_MARK
            comment += _UNUSED + " ".join(unused) if unused else ""
            blocks.append(keys.armoured(united[name], comment))
        return "".join(blocks)

    def _keys_at(self, place: str | Url, present: str, fetch: bool) -> Keys:
        if isinstance(place, str):
            return _read(Path(self._state.directory("repository", "key"), place), place)
        if place not in self._fetched:
            known = self._known(place, present)
            if known is None:
                self._fetched[place] = self._download(place)
            elif fetch:
                self._fetched[place] = self._renewed(place, known)
            else:
                return known
        return self._fetched[place]

    def _known(self, url: Url, present: str) -> Keys | None:
        """Returns None if the file was not made from this URL, or is damaged."""
        # An earlier release made its tag from the whole URL.
        tags = re.compile(f"{self._tag(url)}|{self._digest(url)}")
        blocks = [block for block in _BLOCK.finditer(present) if tags.search(block[1])]
        own = (block[0] for block in blocks if tags.search(block[1].partition(_UNUSED)[0]))
        with suppress(ValueError):
            return keys.merged(keys.read(block.encode()) for block in own) if blocks else None
        return None

    def _renewed(self, url: Url, known: Keys) -> Keys:
        """Whatever has become of the URL, the keys that the host has go on working."""
        try:
            offered = self._download(url)
        except (ProviderError, ValueError) as error:
            self._context.warn(f"{self._state.id} keeps the key that it has: {error}")
            return known
        if self._context.refresh == "always":
            return keys.merged([{n: key for n, key in known.items() if n in offered}, offered])
        strangers = [name for name in offered if name not in known]
        if strangers and (not self._fingerprints or known.keys() - offered.keys()):
            cure = "name its fingerprint" if self._fingerprints else "run with --refresh always"
            self._context.warn(
                f"{url} now has the key {listing(strangers)}, which {self._state.id} does not "
                f"trust; if the vendor confirms it, {cure}",
                harmless=True,
            )
        return keys.merged([known, {n: key for n, key in offered.items() if n in known}])

    def _download(self, url: Url) -> Keys:
        """A key on the repository's own server is asked for with the repository's login."""
        asked = url if url.login else url.with_login(self._logins.get((url.scheme, url.server)))
        path = fetch(asked, self._provider, verified=bool(self._fingerprints), **self._tls)
        return _read(Path(path), url)

    def _tag(self, url: Url) -> str:
        """The file is public, and a digest would let anybody try guesses at the password."""
        return self._digest(url.with_login(None))

    def _digest(self, url: Url) -> str:
        return hashlib.sha256(repr((url.reveal(), self._fingerprints)).encode()).hexdigest()[:16]

    def _require_fingerprints(self, found: Keys) -> None:
        if missing := [name for name in self._fingerprints if name not in found]:
            places = listing(map(str, self._places))
            raise ProviderError(
                f"the key {places} has the fingerprint {listing(found)}, not "
                f"{missing[0]}; change the plan only if the vendor confirms a new key"
            ).because("untrusted")


def _expanded(place: str | Url, expand: Callable[[str], str]) -> str | Url:
    if isinstance(place, Url):
        return Url(expand(place.reveal())) if "$" in place.reveal() else place
    return expand(place) if "$" in place else place


def _read(path: Path, place: str | Url) -> Keys:
    try:
        with path.open("rb") as stream:
            data = stream.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ValueError(f"it is over the limit of {_MAX_BYTES >> 20} MiB")
        return keys.read(data)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot use the key {place}: {cause}") from None
