"""Installing a manager's Python bindings with the host's own command."""

from __future__ import annotations

import subprocess

from pkgbatch.errors import StartError
from pkgbatch.providers.managers import APT, Manager, host_manager
from pkgbatch.providers.process import system_environment
from pkgbatch.text import scrub


def commands(manager: Manager) -> list[list[str]]:
    try:
        installer = host_manager()
    except StartError:
        installer = manager
    install = [installer.command, "install", "-y", manager.bindings]
    return [["apt-get", "update"], install] if installer is APT else [install]


def spelt(manager: Manager) -> str:
    return " && ".join(" ".join(command) for command in commands(manager))


def install_bindings(manager: Manager) -> None:
    environment = {**system_environment(), "DEBIAN_FRONTEND": "noninteractive"}
    for command in commands(manager):
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=True,
            check=False,
        )
    # Only the last command counts: one dead repository fails an update that was good enough.
    if done.returncode:
        output = "\n".join(scrub(done.stdout.decode(errors="replace")).splitlines()[-10:])
        raise StartError(f"`{spelt(manager)}` failed:\n{output}")
