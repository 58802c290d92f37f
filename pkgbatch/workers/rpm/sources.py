"""Trying a repository before the host relies on it."""

from __future__ import absolute_import

import os
import re
import shutil

from pkgbatch.workers.answers import WorkerError
from pkgbatch.workers.protocol import SourcesScope
from pkgbatch.workers.rpm.package import label
from pkgbatch.workers.runtime import system

MYPY = False
if MYPY:
    from pkgbatch.workers.protocol import Layout
    from pkgbatch.workers.rpm.backend import Backend

_SAMPLES = 3


def prove(backend, name, folders, key, scratch):
    # type: (Backend, str, Layout, str, str) -> None
    """Few repositories sign their metadata, so the key is tried on the smallest packages."""
    alone, database = os.path.join(scratch, "sources"), os.path.join(scratch, "rpm")
    for folder in (alone, database, os.path.join(scratch, "cache")):
        os.mkdir(folder)
    shutil.copy(os.path.join(folders.sources, name + ".repo"), alone)
    scope = SourcesScope(None, name, 0, True, True, folders._replace(sources=alone))
    catalogue, failed = backend.load(scope, scratch, {}, set(), False)
    for failure in (failure for failure in failed if failure.repo == name):
        raise WorkerError(failure.cause, "repository")
    samples = sorted(catalogue.offered_by(name), key=backend.size)[:_SAMPLES] if key else []
    rpmkeys = ["rpmkeys", "--dbpath", database.replace("%", "%%")]
    if samples:
        system.output_of(rpmkeys + ["--import", key])
    for package in samples:
        path = backend.fetch(backend.location(package), scratch)
        try:
            # An unsigned package is "OK" too.
            if re.search(r"(signatures|pgp|gpg) .*OK", system.output_of(rpmkeys + ["-K", path])):
                return
        except WorkerError:
            continue
    if samples:
        message = "its packages, such as %s, are not signed by this key; " % label(samples[0])
        raise WorkerError(message + "give it the key that they are signed with", "untrusted")
