"""This module installs a manager's Python bindings with the host's own command."""

from __future__ import annotations

import re
import subprocess

from pkgbatch.errors import StartError
from pkgbatch.providers.interface import Locked
from pkgbatch.providers.managers import APT, PackageManager, host_manager
from pkgbatch.providers.process import system_environment
from pkgbatch.text import scrub

_LOCKED = re.compile(
    r"Could not get lock.*|Failed to obtain rpm transaction lock.*|.*already locked by.*"
    r"|Existing lock.*|can't create transaction lock.*"
)
_LISTINGS = {
    "apt": ["dpkg-query", "-W", "-f=${db:Status-Status} ${Package} ${Version}\\n"],
    "rpm": ["rpm", "-qa", "--qf=installed %{NAME} %{EVR}\\n"],
}


def _installer(manager: PackageManager) -> PackageManager:
    try:
        return host_manager()
    except StartError:
        return manager


def _commands(manager: PackageManager) -> list[list[str]]:
    installer = _installer(manager)
    install = [installer.command, "install", "-y", manager.bindings]
    return [["apt-get", "update"], install] if installer is APT else [install]


def command_line(manager: PackageManager) -> str:
    return " && ".join(" ".join(command) for command in _commands(manager))


def install_bindings(manager: PackageManager) -> dict[str, tuple[str, str]]:
    """Returns the old and new version of each package that this changed, or raises `Locked`."""
    installer = _installer(manager)
    no_waiting = "-oDPkg::Lock::Timeout=0" if installer is APT else "--setopt=exit_on_lock=1"
    before = _installed(manager)
    for command in _commands(manager):
        done = _run([*command, no_waiting])
        if done.returncode and (lock := _LOCKED.search(done.stdout)):
            raise Locked(lock[0])
    # Only the last command counts: one dead repository fails an update that was good enough.
    if done.returncode:
        output = "\n".join(scrub(done.stdout).splitlines()[-10:])
        raise StartError(f"`{command_line(manager)}` failed:\n{output}")
    after = _installed(manager).items()
    return {name: (before.get(name, ""), now) for name, now in after if before.get(name) != now}


def _installed(manager: PackageManager) -> dict[str, str]:
    rows = (line.split(" ") for line in _run(_LISTINGS[manager.family]).stdout.splitlines())
    return {row[1]: row[2].removeprefix("0:") for row in rows if row[0] == "installed"}


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env={**system_environment(), "DEBIAN_FRONTEND": "noninteractive"},
        start_new_session=True,
        umask=0o022,
        check=False,
    )
