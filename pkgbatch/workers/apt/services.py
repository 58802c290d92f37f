"""Keeps package scripts from starting and stopping services, through policy-rc.d."""

import os
from contextlib import contextmanager
from typing import Iterator

from pkgbatch.workers.runtime import system

_POLICY = "/usr/sbin/policy-rc.d"
_SAVED = f"{_POLICY}.pkgbatch-saved"
_VARIABLE = "PKGBATCH_NO_SERVICES"
# It denies only our own scripts, so one that a kill leaves behind changes nothing for others.
_SCRIPT = f"""#!/bin/sh
# pkgbatch puts this here during a transaction. If that is killed, its next run takes it away.
[ -z "${_VARIABLE}" ] || exit 101
[ ! -x {_SAVED} ] || exec {_SAVED} "$@"
""".encode()


def are_held_back() -> bool:
    try:
        with open(_POLICY, "rb") as policy:
            return policy.read(len(_SCRIPT) + 1) == _SCRIPT
    except OSError:
        return False


@contextmanager
def held_back() -> Iterator[None]:
    if not are_held_back():
        if os.path.lexists(_SAVED):
            os.unlink(_SAVED)
        if os.path.lexists(_POLICY):
            os.link(_POLICY, _SAVED, follow_symlinks=False)
        system.replace_file(_POLICY, _SCRIPT, 0o755)
    try:
        with system.environment({_VARIABLE: "1"}):
            yield
    finally:
        _restore()


def _restore() -> None:
    saved = os.path.lexists(_SAVED)
    if not are_held_back():  # a package has brought its own
        if saved:
            os.unlink(_SAVED)
    elif saved:
        os.rename(_SAVED, _POLICY)
    else:
        os.unlink(_POLICY)
