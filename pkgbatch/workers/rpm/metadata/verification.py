"""This module tries out a repository and its key before the host relies on them."""

import os
import re
import shutil

from pkgbatch.filesystem import files
from pkgbatch.protocol.records import Options, Scope
from pkgbatch.protocol.scrubber import percent_encoded
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.nevra import label
from pkgbatch.workers.runtime import system

MYPY = False
if MYPY:
    from typing import List

    from pkgbatch.protocol.records import Layout
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.nevra import Rpm

_MAX_SAMPLES = 24
_MAX_MIRRORS = 4
_MAX_SAMPLED_BYTES = 256 * 2**20


def verify_repository(backend, name, folders, key, scratch):
    # type: (Backend, str, Layout, str, str) -> str
    """Loads the repository, and tries the key on its packages, since few sign their metadata.

    The key is refused only if it signs none at all. The result is the doubt that is left, if any.
    """
    alone, database = os.path.join(scratch, "sources"), os.path.join(scratch, "rpm")
    for folder in (alone, database, os.path.join(scratch, "cache")):
        os.mkdir(folder, files.PRIVATE_FOLDER)
    repo = os.path.join(folders.sources, name + ".repo")
    shutil.copy(repo, alone)
    options = Options(from_repo=name, allow_excluded=True)
    scope = Scope(options, max_age=0, dry_run=True, sources=folders._replace(sources=alone))
    catalogue, failed = backend.load(scope, scratch, {}, set(), False)
    for failure in failed:
        if failure.repo == name:
            raise WorkerError(failure.cause, "repository")
    packages = _likeliest_first(backend, catalogue.offered_by(name))
    if not key or not packages:
        return ""
    rpmkeys = ["rpmkeys", "--dbpath", database.replace("%", "%%")]
    # rpm may refuse one outdated key of several, and the samples tell whether that matters.
    system.succeeds(rpmkeys + ["--import", key])
    tried = spent = 0
    userinfo = _userinfo(repo)
    for package in packages[:_MAX_SAMPLES]:
        path = _fetch(backend, package, userinfo, scratch)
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
    raise WorkerError(message + "give it the key that they are signed with", "untrusted")


def _likeliest_first(backend, packages):
    # type: (Backend, List[Rpm]) -> List[Rpm]
    """Puts newest versions first, which likely have today's key, and small ones among them."""
    by_age = sorted(packages, key=lambda package: backend.versions.sort_key(package.version))
    newest = {package.name: package.version for package in by_age}
    return sorted(packages, key=lambda p: (p.version != newest[p.name], backend.size(p)))


def _userinfo(repo):
    # type: (str) -> str
    """Spells the file's login for a URL, since a sample is fetched outside its repository."""
    with open(repo, "rb") as stream:
        login = re.findall(b"(?m)^(?:username|password)=(.*)", stream.read())
    return ":".join(map(percent_encoded, login)) + "@" if login else ""


def _fetch(backend, package, userinfo, folder):
    # type: (Backend, Rpm, str, str) -> str
    for url in backend.locations(package)[:_MAX_MIRRORS]:
        try:
            return backend.fetch(re.sub(r"^(\w+://)(?!/)", r"\g<1>" + userinfo, url), folder)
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
