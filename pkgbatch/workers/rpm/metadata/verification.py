"""This module tries out a repository and its key before the host relies on them."""

import os
import re
import shutil

from pkgbatch.filesystem import files
from pkgbatch.protocol.records import Options, Scope
from pkgbatch.protocol.scrubber import percent_encoded
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.metadata import keyrings
from pkgbatch.workers.rpm.nevra import label
from pkgbatch.workers.runtime import system

MYPY = False
if MYPY:
    from typing import Any, Dict, List

    from pkgbatch.protocol.records import Layout
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.nevra import Rpm

_MAX_SAMPLES = 24
_MAX_MIRRORS = 4
_MAX_SAMPLED_BYTES = 256 * 2**20
_ABOUT_A_SIGNATURE = re.compile(r"(?i) signature\b|GPG keys? |repomd\.xml\.asc")


def verify_repository(backend, name, trial, key, scratch):
    # type: (Backend, str, Layout, str, str) -> str
    """Loads the repository, and tries the key on what it must have signed.

    The result is the doubt that is left, if any.
    """
    packages = _load(backend, name, trial, scratch)
    settings = _settings(os.path.join(trial.sources, name + ".repo"))
    doubt = ""
    if key and packages and settings["gpgcheck"] == b"1":
        doubt = _try_key(backend, key, _likeliest_first(backend, packages), settings, scratch)
    keyrings.keep(backend.keyrings, name, trial, scratch)
    return doubt


def _load(backend, name, trial, scratch):
    # type: (Backend, str, Layout, str) -> List[Rpm]
    """Starts from an empty cache, so that neither old metadata nor an old key can vouch for it."""
    for folder in {"sources", "cache", backend.keyrings.copy}:
        os.mkdir(os.path.join(scratch, folder), files.PRIVATE_FOLDER)
    alone = os.path.join(scratch, "sources")
    shutil.copy(os.path.join(trial.sources, name + ".repo"), alone)
    options = Options(from_repo=name, allow_excluded=True)
    scope = Scope(options, max_age=0, dry_run=True, sources=trial._replace(sources=alone))
    catalogue, failed = backend.load(scope, scratch, {}, set(), False)
    for failure in (failure for failure in failed if failure.repo == name):
        if _ABOUT_A_SIGNATURE.search(failure.cause):
            message = "repo_gpgcheck is on, but its metadata is not signed by this key: %s"
            raise WorkerError(message % failure.cause, "untrusted")
        raise WorkerError(failure.cause, "repository")
    return catalogue.offered_by(name)


def _settings(repo):
    # type: (str) -> Dict[str, bytes]
    """Reads a state's own file, which has one plain line for each setting."""
    lines = re.findall(b"(?m)^([a-z_]+)=(.*)", system.contents_of(repo))
    return {str(name.decode("ascii")): value for name, value in lines}


def _try_key(backend, key, packages, settings, scratch):
    # type: (Backend, str, List[Rpm], Dict[str, bytes], str) -> str
    """Refuses the key only if it signs no package at all."""
    database = os.path.join(scratch, "rpm")
    os.mkdir(database, files.PRIVATE_FOLDER)
    rpmkeys = ["rpmkeys", "--dbpath", database.replace("%", "%%")]
    # rpm may refuse one outdated key of several, and the samples tell whether that matters.
    system.succeeds(rpmkeys + ["--import", key])
    tried = spent = 0
    for package in packages[:_MAX_SAMPLES]:
        path = _fetch(backend, package, settings, scratch)
        if path and _is_signed(rpmkeys, path):
            return ""
        tried += bool(path)
        spent += backend.size(package)
        if spent > _MAX_SAMPLED_BYTES:
            break
    if tried < len(packages):
        doubt = "the key signs none of the %d packages, of %d, that could be tried"
        return doubt % (tried, len(packages))
    message = "its packages, such as %s, are not signed by this key; " % label(packages[0])
    message += "give it the key that they are signed with"
    if settings.get("repo_gpgcheck") == b"1":
        message += " too, or gpgcheck: false if the vendor signs only the metadata"
    raise WorkerError(message, "untrusted")


def _likeliest_first(backend, packages):
    # type: (Backend, List[Rpm]) -> List[Rpm]
    """Puts newest versions first, which likely have today's key, and small ones among them."""
    by_age = sorted(packages, key=lambda package: backend.versions.sort_key(package.version))
    newest = {package.name: package.version for package in by_age}
    return sorted(packages, key=lambda p: (p.version != newest[p.name], backend.size(p)))


def _fetch(backend, package, settings, folder):
    # type: (Backend, Rpm, Dict[str, bytes], str) -> str
    """A sample is fetched outside its repository, and so is given that one's login and TLS."""
    login = [settings[name] for name in ("username", "password") if name in settings]
    userinfo = ":".join(map(percent_encoded, login)) + "@" if login else ""
    tls = {}  # type: Dict[str, Any]
    for name in (name for name in settings if name.startswith("ssl")):
        text = backend.expand(str(settings[name].decode("ascii")))
        tls[name] = text == "1" if name == "sslverify" else text
    for url in backend.locations(package)[:_MAX_MIRRORS]:
        try:
            return backend.fetch(re.sub(r"^(\w+://)(?!/)", r"\g<1>" + userinfo, url), folder, tls)
        except WorkerError:
            continue
    return ""


def _is_signed(rpmkeys, path):
    # type: (List[str], str) -> bool
    try:
        verdict = system.output_of(rpmkeys + ["-K", path])
    except WorkerError:
        return False
    return bool(re.search(r"(signatures|pgp|gpg) .*OK", verdict))  # An unsigned one is "OK" too.
