"""This module tries out a repository before the host relies on it, and downloads its key."""

import os
import re
import shutil
from contextlib import closing, suppress
from typing import Any, Dict, List, Mapping, Sequence

import apt_pkg

from pkgbatch.protocol.records import Layout, PinCheck
from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.installing.fetcher import lend_to_sandbox
from pkgbatch.workers.apt.metadata import pin_selectors, source_list
from pkgbatch.workers.apt.metadata.refresh import DownloadCallbacks, update
from pkgbatch.workers.apt.metadata.source_list import prefix_of, read_sources, wrong_component
from pkgbatch.workers.replies import WorkerError, tail

_UNTRUSTED = re.compile(r"NO_PUBKEY|KEYSIG|BADSIG|Missing key|is not signed|[Ss]ign(ature|ing key)")


def layout() -> Layout:
    """Returns the folders in which apt looks for sources, pins, keys and logins."""
    config = apt_pkg.config
    return Layout(
        sources=config.find_dir("Dir::Etc::sourceparts"),
        pins=config.find_dir("Dir::Etc::preferencesparts"),
        keys=os.path.join(config.find_dir("Dir::Etc"), "keyrings"),
        main=config.find_file("Dir::Etc::sourcelist"),
        logins=config.find_dir("Dir::Etc::netrcparts"),
    )


def _options(folders: Layout) -> Dict[str, str]:
    return {
        "Dir::Etc::sourceparts": folders.sources,
        "Dir::Etc::preferencesparts": folders.pins,
        "Dir::Etc::netrcparts": folders.logins,
    }


def use(folders: Layout) -> None:
    """Makes apt read these folders in place of the host's."""
    for name, value in _options(folders).items():
        configuration.override(name, value)


def require_readable() -> Any:
    """Returns apt's list of sources, or raises with advice on which file to mend."""
    try:
        return read_sources()
    except apt_pkg.Error as error:
        cause = str(error).replace("E:", "").replace(", The list of sources could not be read.", "")
    clash = re.search(r"regarding source (?:\w+:/*)?(\S+?)/? ", cause)
    files = _files_naming(clash.group(1)) if clash else []
    cure = f"make {' and '.join(files)} agree, or remove one" if files else "mend or remove that"
    raise WorkerError(f"apt cannot read its sources: {cause}; {cure}", "repository")


def _files_naming(address: str) -> List[str]:
    """Finds the files with this address, since apt does not say where two entries clash."""
    folders = layout()
    parts = sorted(os.listdir(folders.sources)) if os.path.isdir(folders.sources) else []
    paths = [os.path.join(folders.sources, n) for n in parts if n.endswith((".list", ".sources"))]
    entry = re.compile(rf"^[^#\n]*{re.escape(address)}/?\s", re.MULTILINE)
    found = []
    for path in [folders.main, *paths]:
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as stream:
            found += [path] if entry.search(stream.read()) else []
    return found


def download(url: str, folder: str, name: str = "download") -> str:
    lend_to_sandbox(folder)
    fetcher = apt_pkg.Acquire(DownloadCallbacks("download"))
    item = apt_pkg.AcquireFile(fetcher, url, destfile=os.path.join(folder, name))
    fetcher.run()
    if item.status != item.STAT_DONE:
        raise WorkerError(f"cannot download {url}: {item.error_text}", "download")
    return str(item.destfile)


def check_pins(
    selectors: Mapping[str, Sequence[str]], folders: Layout, scratch: str
) -> Dict[str, PinCheck]:
    """Checks that each repository's pin selects that repository alone."""
    lists = [_verified_releases(scratch), apt_pkg.config.find_dir("Dir::State::lists")]
    paths = {name: os.path.join(folders.sources, f"{name}.sources") for name in selectors}
    with configuration.temporarily(_options(folders)):
        require_readable()
        with closing(pin_selectors.PinPolicy(lists, scratch)) as policy:
            return {name: policy.check(paths[name], selectors[name]) for name in selectors}


def _verified_releases(scratch: str) -> str:
    """Returns the folder with the Release files that this run has fetched for its trials."""
    folder = os.path.join(scratch, "releases")
    os.makedirs(folder, exist_ok=True)
    return folder


def verify_repository(
    name: str, trial: Layout, key: str, pinned: bool, folder: str, scratch: str
) -> str:
    """Reads the repository's metadata into `folder`, or raises. A given `key` must sign it."""
    use(trial)
    every = require_readable()
    known = apt_pkg.config.find_dir("Dir::State::lists")
    path = os.path.join(trial.sources, f"{name}.sources")
    if key:
        _set_key(path, key)
    lists = os.path.join(folder, "lists")
    os.mkdir(lists)
    for option, value in {**source_list.only_source_file(path), "Dir::State::lists": lists}.items():
        configuration.override(option, value)
    own = read_sources()
    for source in own.list:  # With the old Release file, apt notices a change of identity.
        for release in source_list.release_files(known, source):
            shutil.copy2(release, lists)
    failures = update(hooks=False)
    if failures:
        message = tail("; ".join(failures))
        if _UNTRUSTED.search(message):
            cure = "give it the key that the repository is signed with"
            raise WorkerError(f"{message}; {cure}", "untrusted")
        raise WorkerError(message, "repository")
    for source in own.list:
        for release in source_list.release_files(lists, source)[:1]:
            _require_components(source, release)
            shutil.copy(release, _verified_releases(scratch))
    if pinned:
        folders = (known, _verified_releases(scratch))
        unread = [
            s for s in every.list if not any(source_list.release_files(f, s) for f in folders)
        ]
        _fetch_releases(unread, folder, _verified_releases(scratch))
    return ""  # apt checks the signature of the metadata, so no doubt is left.


def _set_key(path: str, key: str) -> None:
    with open(path, encoding="utf-8") as stream:
        text = stream.read()
    with open(path, "w", encoding="utf-8") as stream:
        stream.write(re.sub(r"(?m)^Signed-By: .*", lambda _: f"Signed-By: {key}", text))


def _fetch_releases(sources: Sequence[Any], folder: str, destination: str) -> None:
    """Fetches the Release files of sources that were never refreshed, so that a pin can avoid them.

    These files are not authenticated, and serve only to narrow a pin.
    """
    apt_pkg.config["Acquire::Retries"] = "0"
    for source in sources:
        place = source.dist.lstrip("/") if source.dist.endswith("/") else f"dists/{source.dist}/"
        for name in ("InRelease", "Release"):
            with suppress(WorkerError, apt_pkg.Error):  # The refresh will say what is wrong.
                path = download(source.uri + place + name, folder, prefix_of(source) + name)
                with open(path, "rb") as stream:
                    if b"\nSHA256:" in stream.read():
                        shutil.copyfile(path, os.path.join(destination, prefix_of(source) + name))
                        break


def _require_components(source: Any, release: str) -> None:
    cause = wrong_component(source, release)
    if cause:
        raise WorkerError(cause, "repository")
