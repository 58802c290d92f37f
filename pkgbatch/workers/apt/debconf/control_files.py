"""This module reads the templates and scripts of packages, installed or still in an archive."""

import os
import re
from contextlib import suppress
from typing import Any, Dict, Iterable, List, NamedTuple, Optional

import apt_inst
import apt_pkg

from pkgbatch.workers.apt.database.dpkg import DpkgDatabase, key_of, key_of_qualified
from pkgbatch.workers.apt.debconf.client import decoded
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.runtime import system

SCRIPTS = ("config", "preinst", "postinst", "prerm", "postrm")
_INFO = "/var/lib/dpkg/info"  # A dry run's copy of the database has no such folder.
_FIELD = re.compile(r"(?im)^(template|type|default|choices|choices-c):[ \t]*(.*?)[ \t]*$")


class Template(NamedTuple):
    """Holds what a package's templates file says of one question."""

    type: str
    default: str = ""
    labels: str = ""
    choices: str = ""
    """These are the values that go with the labels, if the two differ."""


class DebPackage:
    """Gives the control files of an installed package."""

    is_incoming = False

    def __init__(self, owner: str, version: str) -> None:
        self.owner = owner
        """This is debconf's name for it, which has an architecture if there can be several."""
        self.name = owner.partition(":")[0]
        self.key = key_of_qualified(owner)
        self.version = version
        """This is the version that was last configured. It is empty for a new package."""
        self._texts: Dict[str, str] = {}
        self._templates: Optional[Dict[str, Template]] = None

    def path(self, file: str) -> str:
        return f"{_INFO}/{self.owner}.{file}"

    def text(self, file: str) -> str:
        """Returns a control file, or nothing if the package has none of that name."""
        if file not in self._texts and not self.is_incoming:
            with suppress(FileNotFoundError), open(self.path(file), "rb") as stream:
                self._texts[file] = decoded(stream.read())
        return self._texts.get(file, "")

    def data(self, path: str) -> bytes:
        """Returns the file that will be at this path once the package is there, if any."""
        return system.contents_of(path) if os.path.isfile(path) else b""

    @property
    def templates(self) -> Dict[str, Template]:
        if self._templates is None:
            self._templates = {}
            for stanza in self.text("templates").split("\n\n"):
                fields = {name.lower(): value for name, value in _FIELD.findall(stanza)}
                values = (fields.get(f, "") for f in ("type", "default", "choices", "choices-c"))
                if "template" in fields:
                    self._templates[fields["template"]] = Template(*values)
        return self._templates

    def template(self, name: str) -> Optional[Template]:
        return self.templates.get(name) if name in self.text("templates") else None

    def mentions(self, word: str, scripts: Iterable[str] = SCRIPTS) -> bool:
        """Says whether one of these scripts has the word outside a comment."""
        pattern = rf"(?m)^(?!\s*#).*(?<![\w.+-]){re.escape(word)}(?![\w.+-])"
        return any(word in text and re.search(pattern, text) for text in map(self.text, scripts))


class IncomingPackage(DebPackage):
    """Gives the control files of a package that is about to be unpacked."""

    is_incoming = True

    def __init__(self, archive: str, version: str) -> None:
        texts: Dict[str, str] = {}

        def take(member: Any, data: Optional[bytes]) -> None:
            if os.path.basename(member.name) in ("control", "templates", *SCRIPTS):
                texts[os.path.basename(member.name)] = decoded(data or b"")

        try:
            apt_inst.DebFile(archive).control.go(take)
        except (apt_pkg.Error, OSError) as error:
            raise WorkerError(f"cannot read the questions of {archive}: {error}") from None
        control = apt_pkg.TagSection(texts["control"].encode(errors="replace").decode())
        suffix = f":{control['Architecture']}" if control.get("Multi-Arch") == "same" else ""
        super().__init__(control["Package"] + suffix, version)
        self.key = key_of(self.name, control["Architecture"])
        self._texts = texts
        self._archive = archive

    def data(self, path: str) -> bytes:
        with suppress(LookupError, apt_pkg.Error):
            return bytes(apt_inst.DebFile(self._archive).data.extractdata(path.lstrip("/")))
        return super().data(path)


class HostPackages:
    """Holds the packages that the host will have. An incoming one replaces the installed one."""

    def __init__(self, archives: Dict[str, str]) -> None:
        """`archives` maps each incoming package to its file, or to "" if that is not at hand."""
        self.database = database = DpkgDatabase()
        self.unread = sorted(name for name, path in archives.items() if not path)
        self._by_key: Dict[str, DebPackage] = {}
        self.with_templates: List[DebPackage] = []
        files = set(os.listdir(_INFO))
        configured = _configured_versions()
        for owner in sorted(file[: -len(".list")] for file in files if file.endswith(".list")):
            name, _, architecture = owner.partition(":")
            own_key = key_of(name, architecture) if architecture else _key_of_name(database, name)
            if database[own_key].present and own_key not in archives:
                package = self._by_key[own_key] = DebPackage(owner, configured.get(own_key, ""))
                package.key = own_key
                if f"{owner}.templates" in files:
                    self.with_templates.append(package)
        at_hand = {name: path for name, path in archives.items() if path}
        self.incoming = [IncomingPackage(at_hand[k], configured.get(k, "")) for k in at_hand]
        self._by_key.update((package.key, package) for package in self.incoming)
        self.with_templates += [package for package in self.incoming if package.text("templates")]

    def named(self, names: Iterable[str]) -> List[DebPackage]:
        """Returns the packages with these keys or debconf names, and skips absent ones."""
        keys = dict.fromkeys(map(key_of_qualified, names))
        return [self._by_key[name] for name in keys if name in self._by_key]


def _key_of_name(database: DpkgDatabase, name: str) -> str:
    """Finds the key, since dpkg leaves a foreign package's architecture out of most file names."""
    return database.keys_by_name.get(name, [name])[0]


def _configured_versions() -> Dict[str, str]:
    fields = "${Package}\t${Architecture}\t${db:Status-Status}\t${Version}\t${Config-Version}\n"
    versions = {}
    for line in system.output_of(["dpkg-query", "-W", "-f", fields]).splitlines():
        name, architecture, status, version, configured = line.split("\t")
        is_configured = status in ("installed", "triggers-pending", "triggers-awaited")
        versions[key_of(name, architecture)] = version if is_configured else configured
    return versions
