"""Which of Salt's states can affect the package manager or the run. When in doubt, it can."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from pkgbatch import PackageState
from pkgbatch.integrations.salt.lowstate import Chunk

_HARMLESS_KINDS = {
    "cron",
    "logrotate",
    "service",
    "ssh_auth",
    "supervisord",
    "sysctl",
    "test",
    "timezone",
}
_PATH_KINDS = {"acl", "archive", "file", "git", "ini"}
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
    *("date", "echo", "logger", "printf", "sleep", "test", "touch", "true"),
}
_REPOSITORY_PACKAGE = re.compile(r"-(release|repos?|keyring)\b|^apt-transport-|^ca-certificates$")


def stops_the_run(chunk: Chunk) -> str | None:
    """These hold under every `order` setting."""
    if chunk.low.get("failhard"):
        return "has failhard"
    return "is part of a prereq" if chunk.in_prereq else None


def affects_packages(chunk: Chunk) -> str | None:
    """For a state other than a package state that we can run."""
    if chunk.kind in _HARMLESS_KINDS:
        return None
    if chunk.kind in _PATH_KINDS:
        paths = (chunk.low[key] for key in ("name", "target") if key in chunk.low)
        touched = next(filter(_is_sensitive, map(str, paths)), None)
        return touched and f"touches {touched}"
    if chunk.kind == "cmd" and _is_plain_handler(chunk):
        return None
    return f"is a {chunk.kind} state, which may affect the package manager"


def adds_repository(state: PackageState) -> bool:
    names = (
        os.path.basename(item.file) if item.file else str(item.name) for item in state.packages
    )
    return not state.removes and any(map(_REPOSITORY_PACKAGE.search, names))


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
        triggered
        and not re.search(r"[`(]", command)
        and not any(map(_is_sensitive, re.findall(r"/[\w./-]+", command)))
        and all(program in _HANDLER_COMMANDS for program in _programs(command))
    )


def _programs(command: str) -> Iterator[str]:
    for part in re.split(r"[;|\n]|(?<!>)&", command):
        if words := part.split():
            yield re.sub(r"^/(usr/)?s?bin/", "", words[0])
