"""This module names and renders the files of a repository state, and remembers who owns them."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pkgbatch.features.repositories.disk import Disk, write
from pkgbatch.plan.states.repository import RpmSource
from pkgbatch.plan.urls import Login, Url
from pkgbatch.protocol.records import OWN_MARK

HEADER = f"# {OWN_MARK}, which undoes any change to this file.\n"
_FOLDER = Path("/var/lib/pkgbatch/repositories")
_SETTING = re.compile(r"^(?:\w+(?=[ \t]*=)|\[[\w.:-]+\])", re.MULTILINE)


class Paths(NamedTuple):
    key: Path
    pin: Path | None
    source: Path
    logins: Path | None = None

    @classmethod
    def of(cls, name: str, family: str, disk: Disk) -> Paths:
        """The key has a second name, for a host where another's file has the usual one."""
        folders = disk.layout
        if family == "apt":
            pin = Path(folders.pins, f"{name}.pref")
            source = Path(folders.sources, f"{name}.sources")
            logins = Path(folders.logins, f"pkgbatch-{name}.conf") if folders.logins else None
            usual = cls(Path(folders.keys, f"{name}.asc"), pin, source, logins)
        else:
            source = Path(folders.sources, f"{name}.repo")
            usual = cls(Path(folders.keys, f"RPM-GPG-KEY-{name}"), None, source)
        second = usual.with_second_key()
        return second if disk.own(second.key) else usual

    def with_second_key(self) -> Paths:
        return self._replace(key=self.key.with_name(f"pkgbatch+{self.key.name}"))


class AptPin(NamedTuple):
    priority: int
    selectors: Sequence[str]
    """These are the values of its `Pin` fields."""

    @classmethod
    def read(cls, text: str) -> AptPin | None:
        priority = re.search(r"^Pin-Priority: (-?\d+)", text, re.MULTILINE)
        selectors = tuple(re.findall(r"^Pin: (.*)", text, re.MULTILINE))
        return cls(int(priority[1]), selectors) if priority else None

    def render(self) -> str:
        stanzas = (f"Package: *\nPin: {s}\nPin-Priority: {self.priority}\n" for s in self.selectors)
        return HEADER + "\n".join(stanzas)


def render_repo(
    name: str, source: RpmSource, urls: Sequence[Url], login: Login | None, key: Path | None
) -> str:
    """`urls` and `login` stand in for the source's own base URLs and login."""
    settings = {
        "name": source.name or name,
        "baseurl": " ".join(url.reveal().replace(",", "%2C") for url in urls),
        "metalink": source.metalink and source.metalink.reveal(),
        "mirrorlist": source.mirrorlist and source.mirrorlist.reveal(),
        "username": login and login.username.reveal(),
        "password": login and login.password.reveal(),
        "enabled": source.enabled,
        "priority": source.priority,
        "gpgcheck": key is not None and source.gpgcheck is not False,
        "gpgkey": key and f"file://{key}",
    }
    # The state's other keys go into the file as they are.
    settings.update((setting, value) for setting, value in source if setting not in settings)
    texts = {setting: _spelt(value) for setting, value in settings.items()}
    lines = [f"{setting}={text}\n" for setting, text in texts.items() if text]
    return f"{HEADER}[{name}]\n{''.join(lines)}"


def _spelt(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(value)
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def settings_in(text: str) -> list[str]:
    """Returns the names of a .repo file's sections and settings."""
    return list(dict.fromkeys(_SETTING.findall(text)))


class Ownership(NamedTuple):
    """This records what a state has done to this host, where its files can no longer tell."""

    files: Sequence[str] = ()
    """The state wrote these, so it takes them back when a package has rewritten them."""
    own_keys: Sequence[str] = ()
    """These are the keys of its key file that rpm did not trust before."""
    settings: Sequence[str] = ()
    """It wrote these into its .repo file, so somebody else added any other."""

    @classmethod
    def read(cls, name: str) -> Ownership | None:
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((_FOLDER / f"{name}.json").read_text()))
        return None

    def save(self, name: str) -> None:
        # Without it, a rewritten file is only refused, as any other stranger's file is.
        with suppress(OSError):
            text = json.dumps(self._asdict()) + "\n" if self.files else None
            write({_FOLDER / f"{name}.json": text})


def keys_of_all_states() -> set[str]:
    ownerships = filter(None, (Ownership.read(path.stem) for path in _FOLDER.glob("*.json")))
    return {key for ownership in ownerships for key in ownership.own_keys}
