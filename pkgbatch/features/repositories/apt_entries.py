"""This module reads the entries of apt's source files, and the trust that each one sets."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from pkgbatch.engine.host.fetching import with_codename
from pkgbatch.features.repositories.disk import Disk
from pkgbatch.features.repositories.own_files import HEADER
from pkgbatch.plan.states.repository import AptSource

_LINE = re.compile(r"^[ \t]*deb(?:-src)?[ \t]+(?:\[([^]]*)\][ \t]*)?(\S+)[ \t]+(\S+)", re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n[ \t].*)*)", re.MULTILINE)
_YES = ("yes", "true", "with", "on", "enable", "1")


class Trust(NamedTuple):
    signed_by: str = ""
    """This is empty where apt's global keyrings apply."""
    trusted: bool = False


class SourceEntry(NamedTuple):
    path: Path
    uri: str
    suite: str
    trust: Trust

    @property
    def release(self) -> str:
        """apt takes two entries for one repository if this is equal, whatever their schemes."""
        place = re.sub(r"^[\w+.-]+:(//([^/]*@)?)?", "", self.uri.strip('"'))
        return f"{place.rstrip('/')} {self.suite}"


def entries(disk: Disk) -> list[SourceEntry]:
    """Returns the enabled entries in the order in which apt reads them."""
    main = Path(disk.layout.main)
    first = disk.texts(str(main.parent), main.name).get(main, "")
    files = {main: first, **disk.texts(disk.layout.sources, ".list", ".sources")}
    return [
        entry
        for path, text in files.items()
        if re.fullmatch(r"[\w:-][\w.:-]*", path.name, re.ASCII)  # apt passes over other names.
        for entry in (_stanzas if path.suffix == ".sources" else _lines)(path, text)
    ]


def _lines(path: Path, text: str) -> Iterator[SourceEntry]:
    for bracket, uri, suite in _LINE.findall(text):
        options = dict(re.findall(r"(\S+?)=(\S*)", bracket.replace('"', "")))
        signed_by = options.get("signed-by", "").replace(",", " ")
        trust = Trust(signed_by, options.get("trusted", "").lower() in _YES)
        yield SourceEntry(path, uri, suite, trust)


def _stanzas(path: Path, text: str) -> Iterator[SourceEntry]:
    for fields in _paragraphs(text):
        if fields.get("enabled", "yes").lower() in _YES:
            signed_by = fields.get("signed-by", "")
            if "-----BEGIN" not in signed_by:
                signed_by = " ".join(signed_by.replace(",", " ").split())
            trust = Trust(signed_by, fields.get("trusted", "").lower() in _YES)
            for uri, suite in product(*(fields.get(f, "").split() for f in ("uris", "suites"))):
                yield SourceEntry(path, uri, suite, trust)


def _paragraphs(text: str) -> list[dict[str, str]]:
    plain = re.sub(r"^#.*\n?", "", text.replace("\r", ""), flags=re.MULTILINE)
    return [
        {name.lower(): value.strip() for name, value in _FIELD.findall(paragraph)}
        for paragraph in plain.split("\n\n")
    ]


class OwnSource(NamedTuple):
    """This is what a repository state asks of its `.sources` file."""

    uris: Sequence[str]
    suites: Sequence[str]
    components: Sequence[str]
    architectures: Sequence[str]
    trusted: bool

    @classmethod
    def of(cls, source: AptSource, *, trusted: bool) -> OwnSource:
        whole = [url.reveal() for url in source.addresses]
        words = (whole, source.suites, source.components, source.architectures)
        uris, suites, components, architectures = map(_expanded, words)
        return cls(uris, suites, components, architectures, trusted)

    @classmethod
    def read(cls, text: str) -> OwnSource:
        paragraphs = _paragraphs(text)

        def words(name: str) -> list[str]:
            return list(dict.fromkeys(w for p in paragraphs for w in p.get(name, "").split()))

        trusted = any("trusted" in p or "x-trusted" in p for p in paragraphs)
        return cls(
            words("uris"), words("suites"), words("components"), words("architectures"), trusted
        )

    def own_trust(self, key: Path) -> Trust:
        return Trust(trusted=True) if self.trusted else Trust(str(key))

    def render(
        self, usual: Trust, shared: Mapping[tuple[str, str], Trust] = {}, *, enabled: bool = True
    ) -> str:
        """`shared` has the trust of each URI and suite that another file decides."""
        trusts = {pair: shared.get(pair, usual) for pair in product(self.uris, self.suites)}
        if len(set(trusts.values())) == 1:
            return HEADER + self.stanza(next(iter(trusts.values())), enabled)
        return HEADER + "\n".join(
            self._replace(uris=[uri], suites=[suite]).stanza(trust, enabled)
            for (uri, suite), trust in trusts.items()
        )

    def stanza(self, trust: Trust, enabled: bool) -> str:
        fields = {
            "Enabled": "" if enabled else "no",
            "Types": "deb",
            "URIs": " ".join(self.uris),
            "Suites": " ".join(self.suites),
            "Components": " ".join(self.components),
            "Architectures": " ".join(self.architectures),
            "Signed-By": trust.signed_by,
            "Trusted": "yes" if trust.trusted else "",
            # This recalls what the state asks for, for when the other file has gone.
            "X-Trusted": "yes" if self.trusted and not trust.trusted else "",
        }
        return "".join(f"{name}: {value}\n" for name, value in fields.items() if value)


def _expanded(words: Sequence[str]) -> list[str]:
    text = with_codename(" ".join(words))
    if unknown := re.search(r"\$(?!\(ARCH\))[\w{}()]*", re.sub(r"//[^/\s]*@", "//", text)):
        raise ValueError(f"{unknown[0]} is unknown; on apt there are only $codename and $(ARCH)")
    return text.split()
