"""This module downloads builds to save, and checks saved ones as their repositories demand.

The managers take a saved archive for a local file, whose signature they do not ask for.
"""

import os

from pkgbatch.filesystem import files
from pkgbatch.protocol.records import Downloads, Fault, SavedArchive
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.backend import SigningRule
from pkgbatch.workers.rpm.solving import exact_builds
from pkgbatch.workers.runtime import system

MYPY = False
if MYPY:
    from typing import Dict, List, Optional, Sequence

    from pkgbatch.protocol.records import Build
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.catalogue import Catalogue


def download(backend, catalogue, builds, folder):
    # type: (Backend, Catalogue, Sequence[Build], str) -> Downloads
    """Leaves the host's keys alone: those of the repositories go to a database in the folder."""
    copies = exact_builds.copies_of(backend, catalogue, builds)
    faults = backend.download(list(copies.values()))
    failed = {key for fault in faults for key in fault.packages}
    fetched = [
        SavedArchive(build._replace(checksum=backend.checksum(package)), backend.path(package))
        for build, package in copies.items()
        if build.key not in failed and os.path.exists(backend.path(package))
    ]
    repos = {backend.path(package): package.repo for package in copies.values()}
    signed = [a._replace(build=a.build._replace(repository=repos[a.path])) for a in fetched]
    unsigned = check(backend, signed, folder, private=True)
    failed.update(key for fault in unsigned for key in fault.packages)
    return Downloads([a for a in fetched if a.build.key not in failed], faults + unsigned)


def check(backend, archives, folder, private=False):
    # type: (Backend, Sequence[SavedArchive], str, bool) -> List[Fault]
    """Checks the signatures. Like the managers, it imports a repository's keys when it must."""
    rules = backend.signing_rules()
    # A file from a repository that this host lacks is held to the strictest rule that it has.
    strictest = bool(backend.setting("gpgcheck")) or any(rule.required for rule in rules.values())
    by_repo = {}  # type: Dict[str, List[SavedArchive]]
    for archive in archives:
        by_repo.setdefault(archive.build.repository, []).append(archive)
    faults = []  # type: List[Fault]
    for number, (repo, own) in enumerate(sorted(by_repo.items())):
        rule = rules.get(repo, SigningRule(strictest, ()))
        if not rule.required or _are_signed(own, None):
            continue
        database = os.path.join(folder, "keys-%d" % number) if private else None
        cause = _import(backend, rule.keys, folder, database) or _why_unsigned(repo, rules)
        if not _are_signed(own, database):
            bad = (a for a in own if not (_are_signed([a], database) or _are_signed([a], None)))
            faults += [
                Fault("untrusted", [a.build.key], "%s %s" % (a.build.key, cause)) for a in bad
            ]
    return faults


def _why_unsigned(repo, rules):
    # type: (str, Dict[str, SigningRule]) -> str
    if repo in rules:
        return "is not signed by a key of the repository %s" % repo
    return "is not signed by a key that rpm has; add its repository, or run `rpmkeys --import`"


def _rpmkeys(database):
    # type: (Optional[str]) -> List[str]
    return ["rpmkeys"] + (["--dbpath", database.replace("%", "%%")] if database else [])


def _are_signed(archives, database):
    # type: (Sequence[SavedArchive], Optional[str]) -> bool
    """Without these settings, a file that has no signature at all would pass."""
    strict = ["--define", "_pkgverify_level all", "--define", "_pkgverify_flags 0x0"]
    paths = [archive.path for archive in archives]
    return system.succeeds(_rpmkeys(database) + strict + ["--checksig"] + paths)


def _import(backend, urls, folder, database):
    # type: (Backend, Sequence[str], str, Optional[str]) -> str
    """Imports the keys that can be had, and says why any other cannot."""
    if database:
        files.make_folder(database, files.PRIVATE_FOLDER)
    cause = ""
    for url in urls:
        try:
            system.succeeds(_rpmkeys(database) + ["--import", backend.fetch(url, folder, {})])
        except WorkerError as error:
            cause = "cannot be checked without its repository's key: %s" % error
    return cause
