"""Tells two builds of one version apart, by the digest of their headers."""

from __future__ import absolute_import

from pkgbatch.workers.rpm.database.queries import query_file
from pkgbatch.workers.rpm.nevra import split_arch
from pkgbatch.workers.runtime import system

# A header has the checksum of every file. Old releases of rpm know only the first of its digests.
_DIGESTS = ("SHA1HEADER", "SHA256HEADER")


def _format():
    # type: () -> str
    known = system.output_of(["rpm", "--querytags"]).split()
    return "".join("%%{%s}" % tag for tag in _DIGESTS if tag in known)


def identify(path):
    # type: (str) -> str
    return query_file(_format(), path)


def is_installed(key, build):
    # type: (str, str) -> bool
    name = split_arch(key, None)[0]
    builds = system.output_of(["rpm", "--query", "--queryformat", _format() + "\n", "--", name])
    return build in builds.splitlines()
