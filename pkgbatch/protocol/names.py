"""These functions match package names against wants, exclusions and a manager's messages."""

import os
import re
from fnmatch import fnmatchcase

MYPY = False
if MYPY:
    from typing import List

    from pkgbatch.protocol.records import Want

DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64el", "i686": "i386"}
"""Maps the kernel's and rpm's name of a machine to Debian's, where that differs."""

_MACHINE = os.uname()[4]
_DEBIAN = DEBIAN_ARCHITECTURES.get(_MACHINE, _MACHINE)
_NATIVE = re.compile(r"(:all|:%s|\.noarch|\.%s)$" % (_DEBIAN, _MACHINE))


def is_pattern(target):
    # type: (str) -> bool
    return not set("*?[").isdisjoint(target)


def words_of(message):
    # type: (str) -> List[str]
    """Returns the words of a manager's message that may be packages."""
    return [word.rstrip(":.") for word in re.split(r"[\s\"'/(),]+", message)]


def without_native(name):
    # type: (str) -> str
    """Drops the host's own architecture from the end of a name."""
    return _NATIVE.sub("", name)


def matches(name, pattern):
    # type: (str, str) -> bool
    """Matches a name, also if the pattern has the native architecture, as dpkg and rpm print it."""
    return fnmatchcase(name, pattern) or fnmatchcase(name, without_native(pattern))


def why_left_alone(want, *names):
    # type: (Want, str) -> str
    """Returns why the package of these names may not move, or an empty string if it may."""
    reasons = (why for pattern, why in want.left_alone for name in names if matches(name, pattern))
    return next(reasons, "")


def is_excluded(want, *names):
    # type: (Want, str) -> bool
    """Tells whether an upgrade must not bring in the package of these names."""
    return any(matches(name, pattern) for pattern in want.excluded for name in names)


def wants_every_fix(want):
    # type: (Want) -> bool
    """A version or a `from_repo` beside `latest` says how far to go, so later fixes are not due."""
    return (
        want.kind == "name" and want.ensure == "latest" and not (want.constraint or want.from_repo)
    )
