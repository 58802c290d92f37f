"""This module decides whether a state and the packages that pass it can notice each other."""

from __future__ import annotations

import grp
import os
import pwd
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from pkgbatch.footprints import Footprint
from pkgbatch.integrations.salt.ordering.effects import Effect

_UNIT_FOLDERS = ("/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system")
# A language may be told to look for its modules in any folder.
_MODULE = re.compile(r"\.(dist-info|egg-info)(/|$)|\.(py|pth|gemspec|so|jar)$|/package\.json$")
# The C library and PAM read these for every program, so that no archive names them.
_READ_BY_ALL = (
    *("/etc/passwd", "/etc/group", "/etc/shadow", "/etc/login.defs", "/etc/pam.d", "/etc/security"),
    *(
        "/etc/ld.so.conf",
        "/etc/ld.so.conf.d",
        "/etc/ld.so.preload",
        "/etc/hostname",
        "/etc/environment",
    ),
    *("/etc/localtime", "/etc/timezone", "/etc/locale.conf", "/etc/default/locale", "/etc/fstab"),
)


def why_not_passed(effect: Effect, later: Footprint, earlier: Sequence[Footprint]) -> str | None:
    """`earlier` has the footprints of the states that come before this one, in the same batch."""
    fired = list(later.fired(earlier))
    reasons = chain(
        *(_paths(effect, footprint) for footprint in (later, *fired)),
        *(_accounts(effect, footprint) for footprint in (later, *fired)),
        _software(effect, later),
        _service(effect.service, later, fired, earlier) if effect.service else (),
    )
    return next(filter(None, reasons), None)


def _paths(effect: Effect, footprint: Footprint) -> Iterator[str | None]:
    for path in effect.writes:
        yield _about(f"writes {path}", footprint.uses(path))
        if any(f"{path}/".startswith(f"{shared}/") for shared in _READ_BY_ALL):
            yield _about(f"writes {path}, which any program may read", footprint.runs_a_script())
    for path in effect.reads:
        # A cron job's name is a command, which may hold a password, so the path is not quoted.
        yield _about("reads what a package brings", footprint.writes(path))


def _accounts(effect: Effect, footprint: Footprint) -> Iterator[str | None]:
    for owner in (owner for owner in effect.owners if not _exists(owner)):
        yield _about(f"needs the account {owner}", footprint.makes_accounts())
    if account := effect.account:
        yield _about("is an account", footprint.uses_accounts())
        if package := footprint.words.get(account):
            yield f"is an account, and a script of {package} names it"


def _software(effect: Effect, later: Footprint) -> Iterator[str | None]:
    for program in (program for program in effect.programs if program in later.names):
        yield f"runs {program}, of {later.names[program]}"
    if effect.downloads:
        yield _about("downloads, perhaps from this host", later.starts_services())
    if effect.installs:
        yield _about("installs software that a script may use", later.runs_a_script())
        for path in filter(_MODULE.search, later.files):
            yield f"installs software: {later.files[path]} ships {path}"


def _service(
    name: str, later: Footprint, fired: Sequence[Footprint], earlier: Sequence[Footprint]
) -> Iterator[str | None]:
    """A script may reach a service through a socket, which leaves no trace in an archive."""
    yield _about("is a service", later.has_service(name))
    yield _about("is a service that a script may use", later.runs_a_script())
    for footprint in fired:
        for word in sorted({name, f"{name}.service"} & footprint.words.keys()):
            yield f"is a service, and a trigger of {footprint.words[word]} names it"
    coming = [footprint for footprint in earlier if footprint.has_service(name)]
    for service in (Footprint.of_script(name, _units_on_the_host(name)), *coming):
        yield _about("is a service", service.may_load(later))


def _units_on_the_host(name: str) -> str:
    units = [Path(folder, unit) for folder in _UNIT_FOLDERS for unit in (name, f"{name}.service")]
    texts = []
    for path in (Path("/etc/init.d", name), *units):
        with suppress(OSError):
            texts.append(os.fsdecode(path.read_bytes()))
    return "\n".join(texts)


def _exists(account: str) -> bool:
    """The name may be meant as a user or as a group, so it must be both."""
    with suppress(KeyError, ValueError):
        return account.isdigit() or bool(pwd.getpwnam(account) and grp.getgrnam(account))
    return False


def _about(state: str, evidence: str | None) -> str | None:
    return evidence and f"{state}: {evidence}"
