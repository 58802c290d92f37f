"""This module spells and parses an rpm's name, epoch, version, release and architecture."""

import os
import re
from collections import namedtuple

MYPY = False
if MYPY:
    from typing import Any, List, Optional, Tuple

Rpm = namedtuple("Rpm", "name arch version installed repo handle")
"""This is one build of a package. `handle` is the bindings' own object for it."""

_COMPANIONS = {"x86_64": "ix86", "ppc64": "ppc", "s390x": "s390", "sparc64": "sparc"}


def _family(arch):
    # type: (str) -> str
    for pattern, family in (("i.86|athlon", "ix86"), ("x86_64", "x86_64"), ("arm", "arm")):
        if re.match(pattern, arch):
            return family
    return arch


_MACHINE = _family(os.uname()[4])


def format_version(epoch, version, release):
    # type: (object, str, str) -> str
    """Joins the parts of an rpm's version, and leaves out a zero or missing epoch."""
    prefix = "" if str(epoch) in ("0", "None", "(none)", "") else "{}:".format(epoch)
    return "{}{}-{}".format(prefix, version, release)


def from_handle(handle, repo, installed_repo):
    # type: (Any, str, str) -> Rpm
    """Reads a package of dnf 4 or yum, which keep the installed ones in a repository too."""
    version = format_version(handle.epoch, handle.version, handle.release)
    return Rpm(handle.name, handle.arch, version, repo == installed_repo, repo, handle)


def is_native(arch):
    # type: (str) -> bool
    return arch == "noarch" or _family(arch) == _MACHINE


def is_usable(arch):
    # type: (str) -> bool
    """Says whether this machine runs the architecture, as x86_64 also runs i686."""
    return is_native(arch) or _family(arch) == _COMPANIONS.get(_MACHINE)


def has_arch(package, arch):
    # type: (Rpm, str) -> bool
    return bool(package.arch == arch or (package.arch == "noarch" and is_native(arch)))


def key(package):
    # type: (Rpm) -> str
    """Returns the package's name, with `.ARCH` only if the architecture is foreign."""
    return str(package.name) if is_native(package.arch) else "%s.%s" % (package.name, package.arch)


def label(package):
    # type: (Rpm) -> str
    """Returns NAME-VERSION-RELEASE.ARCH, by which the `rpm` command knows one build."""
    return "%s-%s.%s" % (package.name, package.version.split(":")[-1], package.arch)


def spellings(package):
    # type: (Rpm) -> List[str]
    """Returns the name with its version, in each form that the managers write or take."""
    epoch, _, build = package.version.rpartition(":")
    versions = [build.rpartition("-")[0], build, "%s.%s" % (build, package.arch)]
    return [
        form.format(name=package.name, epoch=epoch or 0, version=version)
        for form in ("{name}-{version}", "{name}-{epoch}:{version}", "{epoch}:{name}-{version}")
        for version in versions
    ]


def names_in(target):
    # type: (str) -> List[str]
    """Returns the names that the target may start with, if the rest of it is a version."""
    bare = re.sub(r"^\d+:", "", target)
    parts = (bare.rsplit("-", dashes) for dashes in (1, 2))
    return [words[0] for words in parts if len(words) > 1]


def split_arch(target, arch):
    # type: (str, Optional[str]) -> Tuple[str, Optional[str]]
    """Splits `NAME.ARCH`, unless an architecture is given or the suffix is not one."""
    name, _, suffix = target.rpartition(".")
    return (name, suffix) if name and not arch and is_usable(suffix) else (target, arch)
