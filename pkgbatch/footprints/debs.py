"""This module reads the contents of .deb archives, and of the packages in dpkg's database."""

from __future__ import annotations

import glob
import os
import re
import tarfile
from collections.abc import Iterator
from email.parser import HeaderParser
from pathlib import Path
from typing import IO

from pkgbatch.footprints.contents import Contents, Trigger, UnreadablePackage, output_of

_INFO = Path("/var/lib/dpkg/info")
_RELATED = re.compile(r"(?:^|[,|])\s*([\w.+-]+)")


def add_archive(contents: Contents, archive: str) -> None:
    control = {
        path: os.fsdecode(stream.read())
        for path, _, stream in _members(archive, "--ctrl-tarfile")
        if stream and path != "/md5sums"
    }
    contents.scripts += filter(None, map(control.get, ("/config", "/preinst", "/postinst")))
    contents.activates |= _declared(control.get("/triggers", ""), "activate")
    if watched := _declared(control.get("/triggers", ""), "interest"):
        contents.triggers.append(Trigger(contents.package, watched, control.get("/postinst", "")))
    fields = HeaderParser().parsestr(control.get("/control", ""))
    contents.recommends.update(_RELATED.findall(fields.get("Recommends", "")))
    contents.conflicts.update(
        _RELATED.findall(f"{fields['Conflicts'] or ''},{fields['Breaks'] or ''}")
    )
    for path, member, stream in _members(archive, "--fsys-tarfile"):
        (contents.folders if member.isdir() else contents.files).add(path)
        contents.accounts.update((member.uname, member.gname))
        if stream:
            contents.scan(path, stream)


def add_installed(contents: Contents) -> None:
    """Adds the version that an upgrade or a removal takes away."""
    for path in _info(contents.package, "list").splitlines():
        (contents.folders if os.path.isdir(path) else contents.files).add(os.path.normpath(path))
    contents.scripts += filter(None, (_info(contents.package, s) for s in ("prerm", "postrm")))
    contents.activates |= _declared(_info(contents.package, "triggers"), "activate")


def installed_triggers() -> Iterator[Trigger]:
    for path in sorted(_INFO.glob("*.triggers")):
        if watched := _declared(os.fsdecode(path.read_bytes()), "interest"):
            yield Trigger(path.stem.partition(":")[0], watched, _info(path.stem, "postinst"))


def _members(archive: str, part: str) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes] | None]]:
    with output_of(["dpkg-deb", part, archive]) as output:
        try:
            with tarfile.open(fileobj=output, mode="r|", bufsize=2**16) as members:
                for member in members:
                    path = os.path.normpath(os.path.join("/", member.name))
                    yield path, member, members.extractfile(member) if member.isfile() else None
        except tarfile.TarError as error:
            raise UnreadablePackage(str(error)) from None


def _declared(triggers: str, directive: str) -> set[str]:
    lines = map(str.split, triggers.splitlines())
    return {words[1] for words in lines if len(words) > 1 and words[0].startswith(directive)}


def _info(package: str, kind: str) -> str:
    """dpkg may file a package under its name alone, or with its architecture."""
    name = glob.escape(package.partition(":")[0])
    paths = [*_INFO.glob(f"{name}.{kind}"), *_INFO.glob(f"{name}:*.{kind}")]
    return "\n".join(os.fsdecode(path.read_bytes()) for path in paths)
