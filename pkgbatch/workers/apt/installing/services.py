"""This module keeps package scripts from starting and stopping services, through policy-rc.d.

Debian's tools ask that program before they touch a service. Ours takes its place for one
transaction and denies them. The host's own must come back, whatever a package or a kill does.
"""

import glob
import itertools
import os
import shutil
import subprocess
from contextlib import contextmanager
from typing import Dict, Iterator, Set

import apt_pkg

from pkgbatch.filesystem import files, leftovers
from pkgbatch.workers.runtime import system

_POLICY = "/usr/sbin/policy-rc.d"
_SAVED = f"{_POLICY}.pkgbatch-saved"
"""This is the policy that would be in place without ours. A package may replace or remove it."""
_UNPACKAGED = f"{_POLICY}.pkgbatch-own"
"""This is a second name for a policy that belongs to no package, so that it cannot be lost."""
_KEPT = f"{_POLICY}.pkgbatch-old"
_ALTERNATIVE = "/etc/alternatives/policy-rc.d"
_TOOLS = "/var/lib/pkgbatch/no-services"
_VARIABLE = "PKGBATCH_NO_SERVICES"
_DRAFT = "PKGBATCH_POLICY_DRAFT"
# This policy denies only our own scripts, so one that a kill leaves does not affect others.
_SCRIPT = f"""#!/bin/sh
# pkgbatch puts this here during a transaction. If that is killed, its next run takes it away.
[ -z "${_VARIABLE}" ] || exit 101
[ ! -x {_SAVED} ] || exec {_SAVED} "$@"
""".encode()
# This puts our policy back after a package has shipped, written, diverted or removed one.
_GUARD = f"""
if ! cmp -s {_TOOLS}/policy {_POLICY}; then
    rm -f {_SAVED}
    if [ -e {_POLICY} ] || [ -L {_POLICY} ]; then ln -P {_POLICY} {_SAVED}; fi
    install -m 755 {_TOOLS}/policy "${_DRAFT}" && mv -f "${_DRAFT}" {_POLICY}
fi
"""
_STARTERS = ("invoke-rc.d", "deb-systemd-invoke")
# needrestart's hook restarts services whatever the policy says.
_VARIABLES = {_VARIABLE: "1", "NEEDRESTART_SUSPEND": "1", "NEEDRESTART_MODE": "l"}


def are_held_back() -> bool:
    """Says whether our policy is in place, as it still is after a kill."""
    return _is_ours(_POLICY)


def kept_aside() -> Set[str]:
    """Returns the earlier policies that were kept, because another had taken their place."""
    return set(glob.glob(f"{_KEPT}*"))


def _is_ours(path: str) -> bool:
    return system.contents_of(path) == _SCRIPT


@contextmanager
def held_back() -> Iterator[None]:
    """Denies service actions to the package scripts that run within the block."""
    if not are_held_back():
        _take_over()
    had_alternative = os.path.lexists(_ALTERNATIVE)
    try:
        with _guarded() as variables, system.environment({**_VARIABLES, **variables}):
            yield
    finally:
        _restore()
        _follow_alternative(had_alternative)


def _take_over() -> None:
    """Saves the host's policy under other names, and puts ours in its place."""
    _settle_after_an_edit()
    if os.path.lexists(_POLICY):
        os.link(_POLICY, _SAVED, follow_symlinks=False)
        packaged = system.succeeds(["dpkg-query", "--search", _POLICY]) and _diverted() == _POLICY
        if not packaged and not _is_alternative(_POLICY):
            os.link(_POLICY, _UNPACKAGED, follow_symlinks=False)
    files.write(_POLICY, _SCRIPT, 0o755)


def _settle_after_an_edit() -> None:
    """Keeps the host's saved policy, if the admin deleted or edited ours after a kill."""
    if os.path.lexists(_SAVED) and not os.path.lexists(_POLICY):
        os.rename(_SAVED, _POLICY)
    if os.path.lexists(_SAVED):
        kept = _set_aside(_SAVED)
        edited = system.contents_of(_POLICY)
        if kept != _POLICY and _SAVED.encode() in edited:  # The edited copy must still call it.
            files.rewrite(_POLICY, edited.replace(_SAVED.encode(), kept.encode()), 0o755)
    if os.path.lexists(_UNPACKAGED):
        _set_aside(_UNPACKAGED)


@contextmanager
def _guarded() -> Iterator[Dict[str, str]]:
    """Runs `_GUARD` before each call of dpkg, and of the commands that consult the policy."""
    config = apt_pkg.config
    draft = leftovers.draft_for(_POLICY)
    options, path = config.value_list("DPkg::Options"), config.find("DPkg::Path")
    files.make_folder(f"{_TOOLS}/bin", files.PUBLIC_FOLDER)
    files.write(f"{_TOOLS}/policy", _SCRIPT, 0o644)
    files.write(f"{_TOOLS}/guard", f"{_DRAFT}={draft.path}{_GUARD}".encode(), 0o644)
    for name in _STARTERS:
        wrapper = f'#!/bin/sh\n. {_TOOLS}/guard\nPATH=${{PATH#*{_TOOLS}/bin:}}\nexec {name} "$@"\n'
        files.write(f"{_TOOLS}/bin/{name}", wrapper.encode(), 0o755)
    config["DPkg::Options::"] = f"--pre-invoke=. {_TOOLS}/guard"
    if path:
        config["DPkg::Path"] = f"{_TOOLS}/bin:{path}"
    try:
        yield {"PATH": f"{_TOOLS}/bin:{os.environ.get('PATH', os.defpath)}"}
    finally:
        config["DPkg::Path"] = path
        config.clear("DPkg::Options")
        for option in options:
            config["DPkg::Options::"] = option
        subprocess.call(["sh", f"{_TOOLS}/guard"])
        shutil.rmtree(_TOOLS)
        draft.remove()


def _restore() -> None:
    """Removes our policy, and puts back the host's, or the one that a package has brought."""
    if os.path.lexists(_SAVED) and not _is_ours(_SAVED):
        os.rename(_SAVED, _POLICY)
    else:
        for path in filter(os.path.lexists, (_SAVED, _POLICY)):
            os.unlink(path)
    # A package that diverts the policy has moved ours to where the host's belongs.
    place = _diverted()
    if _is_ours(place):
        os.unlink(place)
    else:
        place = _POLICY
    if os.path.lexists(_UNPACKAGED):
        if os.path.lexists(place):
            _set_aside(_UNPACKAGED)
        else:
            os.rename(_UNPACKAGED, place)


def _follow_alternative(had_alternative: bool) -> None:
    """Makes or removes the link that update-alternatives left alone while ours was in the way."""
    if not os.path.lexists(_ALTERNATIVE):
        if _is_alternative(_POLICY):
            os.unlink(_POLICY)
    elif not had_alternative and not os.path.lexists(_POLICY):
        os.symlink(_ALTERNATIVE, _POLICY)


def _is_alternative(path: str) -> bool:
    return os.path.islink(path) and os.readlink(path) == _ALTERNATIVE


def _diverted() -> str:
    return system.output_of(["dpkg-divert", "--truename", _POLICY]).strip()


def _set_aside(path: str) -> str:
    """Keeps a policy under a free name, unless it is in place or kept already. Returns the name."""
    names = itertools.chain([_POLICY], (f"{_KEPT}{number or ''}" for number in itertools.count()))
    while True:
        name = next(names)
        if os.path.lexists(name):
            if os.path.samestat(os.lstat(path), os.lstat(name)):
                os.unlink(path)
                return name
        elif name != _POLICY:
            os.rename(path, name)
            return name
