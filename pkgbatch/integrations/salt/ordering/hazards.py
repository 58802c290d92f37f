"""Which of Salt's states a package may pass under `auto`. When in doubt, it may not."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

from pkgbatch.integrations.salt.ordering import options
from pkgbatch.integrations.salt.ordering.lowstate import Chunk, remembered

_HARMLESS_KINDS = re.compile(
    r"cron|logrotate|service|ssh_auth|supervisord|sysctl|test|timezone|alternatives"
    r"|virtualenv|virtualenv_mod|pip|npm|gem|composer|cabal"
    r"|(postgres|mysql|mongodb|rabbitmq|apache)_\w+"
)
_PATH_KINDS = {"acl", "archive", "file", "git", "ini"}
_MANAGER_KINDS = {"pkg", "pkgrepo", "debconf", "aptpkg"}
_SENSITIVE_PATHS = (
    *("/etc/apt", "/etc/dpkg", "/etc/debconf", "/etc/ucf", "/etc/dnf", "/etc/yum", "/etc/rpm"),
    *("/var/lib/apt", "/var/lib/dpkg", "/var/lib/rpm", "/var/cache/apt", "/var/cache/debconf"),
    *("/usr/share/keyrings", "/usr/sbin/policy-rc.d", "/etc/systemd/system-preset"),
    *("/etc/pki", "/etc/ssl/certs", "/usr/local/share/ca-certificates"),
    *("/etc/hosts", "/etc/resolv.conf", "/etc/environment", "/etc/fstab"),
    *("/etc/passwd", "/etc/group", "/etc/login.defs", "/etc/adduser.conf"),
)
_HANDLER_COMMANDS = {
    *("systemctl", "service", "invoke-rc.d", "supervisorctl", "kill", "killall", "pkill"),
    *("apachectl", "apache2ctl", "nginx", "newaliases", "postmap", "postfix", "rndc", "sysctl"),
    *("date", "echo", "logger", "printf", "sleep", "touch", "true"),
}
_GRAIN_FUNCTIONS = {
    *("match.grain", "match.grain_pcre", "grains.get", "grains.equals", "grains.has_value"),
}
_REPOSITORY_PACKAGE = re.compile(r"-(release|repos?|keyring)\b")


def stops_the_run(chunk: Chunk) -> str | None:
    """These hold under every `order` setting, whatever the author vouches for."""
    for key in ("failhard", "reload_grains", "reload_pillar"):
        if chunk.low.get(key):
            return f"has {key}"
    return "is part of a prereq" if chunk.in_prereq else None


def open_gate(chunk: Chunk) -> str | None:
    """A gate that cannot be judged before its turn, since it reads more than grains."""
    for gate in (gate for gate in options.GATES if gate in chunk.low):
        checks = chunk.low[gate] if isinstance(chunk.low[gate], list) else [chunk.low[gate]]
        if "__slot__" in str(checks) or not all(
            isinstance(check, Mapping) and check.get("fun") in _GRAIN_FUNCTIONS for check in checks
        ):
            return gate
    return None


def affects_the_manager(chunk: Chunk) -> str | None:
    """Such a state is hardly one to vouch for."""
    if chunk.kind in _MANAGER_KINDS:
        return "acts on the package manager"
    touched = next(filter(_is_sensitive, _paths(chunk)), None)
    return touched and f"touches {touched}"


@remembered
def may_prepare(chunk: Chunk) -> str | None:
    """Why a later package may count on this state having run, or be noticed by it."""
    if reason := affects_the_manager(chunk):
        return reason
    if gate := open_gate(chunk):
        return f"has {gate}, which may look for a package"
    known = chunk.kind in _PATH_KINDS or _HARMLESS_KINDS.fullmatch(chunk.kind)
    if not known and not _is_plain_handler(chunk):
        return f"is a {chunk.kind} state, which may affect the package manager"
    if chunk.kind != "test" and not chunk.follows_a_package:
        return "follows from no package, and so may prepare for one"
    return None


@remembered
def is_about(chunk: Chunk, package: Chunk) -> str | None:
    """As /etc/nginx/nginx.conf is about nginx-light, whichever package it requires."""
    paths = [path for path in _paths(chunk) if path.startswith(("/etc/", "/var/", "/srv/"))]
    subjects = [str(chunk.low["name"])] if chunk.kind == "service" else paths
    words = {word for subject in subjects for word in re.split(r"[^\w+]", subject)}
    names = (name for name in options.packages(package) if re.split(r"[^\w+]", name)[0] in words)
    return next((f"may prepare for {name}" for name in names), None)


def adds_repository(package: Chunk) -> bool:
    names = options.packages(package)
    return not options.removes(package) and any(map(_REPOSITORY_PACKAGE.search, names))


def _paths(chunk: Chunk) -> list[str]:
    keys = ("name", "target") if chunk.kind in _PATH_KINDS else ()
    return [str(chunk.low[key]) for key in keys if key in chunk.low]


def _is_sensitive(path: str) -> bool:
    if path.endswith((".deb", ".rpm")) or "__slot__" in path:
        return True
    return any(
        form.startswith(sensitive) or sensitive.startswith(form.rstrip("/") + "/")
        for form in {os.path.normpath(path), os.path.realpath(path)}
        for sensitive in _SENSITIVE_PATHS
    )


def _is_plain_handler(chunk: Chunk) -> bool:
    """A command that only answers a change, and only with programs that we know."""
    command = str(chunk.low["name"])
    triggered = chunk.low["fun"] == "wait" or (
        chunk.low["fun"] == "run" and bool({"onchanges", "onchanges_any"} & chunk.requisites.keys())
    )
    return (
        chunk.kind == "cmd"
        and triggered
        and not re.search(r"[`(]", command)
        and not any(map(_is_sensitive, re.findall(r"/[\w./-]+", command)))
        and all(program in _HANDLER_COMMANDS for program in _programs(command))
    )


def _programs(command: str) -> Iterator[str]:
    for part in re.split(r"[;|\n]|(?<!>)&", command):
        if words := part.split():
            yield re.sub(r"^/(usr/)?s?bin/", "", words[0])
