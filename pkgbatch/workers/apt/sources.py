"""Trying a repository before the host relies on it, and downloading by apt's own methods."""

import glob
import os
import re
import shutil
from contextlib import suppress
from typing import Any, List, Optional

import apt_pkg

from pkgbatch.workers.answers import WorkerError, tail
from pkgbatch.workers.apt import settings
from pkgbatch.workers.apt.archives import lend_to_sandbox
from pkgbatch.workers.apt.metadata import Downloads, prefix_of, read_sources, update
from pkgbatch.workers.protocol import Layout

_UNTRUSTED = re.compile(r"NO_PUBKEY|KEYSIG|BADSIG|Missing key|is not signed|[Ss]ignature")
# A comma would end the value in a pin, and the others make it a pattern.
_PLAIN = re.compile(r"[^,*?\[/\"][^,*?\[\"]*")


def layout() -> Layout:
    sources, pins = (
        apt_pkg.config.find_dir(f"Dir::Etc::{name}parts") for name in ("source", "preferences")
    )
    return Layout(sources, pins, os.path.join(apt_pkg.config.find_dir("Dir::Etc"), "keyrings"))


def use(folders: Layout) -> None:
    settings.override("Dir::Etc::sourceparts", folders.sources)
    settings.override("Dir::Etc::preferencesparts", folders.pins)


def release_named(name: Optional[str]) -> Optional[str]:
    """`from_repo` may be the id of a repository state, whose file says which release that is."""
    path = os.path.join(layout().sources, f"{name}.sources")
    if name and "/" not in name and os.path.isfile(path):
        with apt_pkg.TagFile(path) as sections:
            return next((s.get("X-Pin", "").partition("release ")[2] for s in sections), "") or name
    return name


def download(url: str, folder: str) -> str:
    lend_to_sandbox(folder)
    fetcher = apt_pkg.Acquire(Downloads("download"))
    item = apt_pkg.AcquireFile(fetcher, url, destfile=os.path.join(folder, "download"))
    fetcher.run()
    if item.status != item.STAT_DONE:
        raise WorkerError(f"cannot download {url}: {item.error_text}", "download")
    return str(item.destfile)


def prove(name: str, folders: Layout, scratch: str) -> List[str]:
    """Reads its metadata into `scratch`. Returns the `Pin` values that select its packages."""
    use(folders)
    try:
        read_sources()
    except apt_pkg.Error as error:
        cause = str(error).replace("E:", "")
        message = f"apt would refuse it beside the host's other sources: {cause}"
        raise WorkerError(message, "repository") from None
    known = apt_pkg.config.find_dir("Dir::State::lists")
    settings.override("Dir::Etc::sourcelist", os.path.join(folders.sources, f"{name}.sources"))
    settings.override("Dir::Etc::sourceparts", os.devnull)
    settings.override("Dir::State::lists", scratch)
    sources = read_sources()
    for source in sources.list:  # so that apt sees whether the repository is still the same one
        for path in _releases(known, source):
            shutil.copy2(path, scratch)
    failures = update(hooks=False)
    if failures:
        message = tail("; ".join(failures))
        if _UNTRUSTED.search(message):
            cure = "give it the key that the repository is signed with"
            raise WorkerError(f"{message}; {cure}", "untrusted")
        raise WorkerError(message, "repository")
    return [_pin(source, _releases(scratch, source)) for source in sources.list]


def _releases(folder: str, source: Any) -> List[str]:
    start = glob.escape(os.path.join(folder, prefix_of(source)))
    return [
        path for end in ("InRelease", "Release", "Release.gpg") for path in glob.glob(start + end)
    ]


def _pin(source: Any, releases: List[str]) -> str:
    """By the Release file if that can tell it from others, since they may share a server."""
    fields: Any = {}
    with suppress(IndexError, StopIteration):
        fields = next(iter(apt_pkg.TagFile(apt_pkg.open_maybe_clear_signed_file(releases[0]))))
    _expect_components(source, [c.rpartition("/")[2] for c in fields.get("Components", "").split()])
    # A suite is renamed when its release grows old, and a codename is not.
    keys = (
        ("o", "Origin"),
        ("l", "Label"),
        ("n", "Codename") if "Codename" in fields else ("a", "Suite"),
    )
    parts = [
        f"{key}={fields[name]}" for key, name in keys if _PLAIN.fullmatch(fields.get(name, ""))
    ]
    host = re.match(r"\w+:/*(?:[^/]*@)?(?<=[/@])(?<!///)([^/:]*)|", source.uri)
    return f"release {','.join(parts)}" if parts else f'origin "{(host and host.group(1)) or ""}"'


def _expect_components(source: Any, offered: List[str]) -> None:
    """apt only warns of one that the repository lacks."""
    for index in source.index_files if offered and not source.dist.endswith("/") else ():
        asked = re.search(rf" {re.escape(source.dist)}/(\S+) ", index.describe)
        if asked and asked.group(1).rpartition("/")[2] not in offered:
            message = f"it has no component {asked.group(1)}; it has {', '.join(offered)}"
            raise WorkerError(message, "repository")
