"""This module lists the built-in package managers, and finds the one that this host uses."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from pkgbatch import os_release
from pkgbatch.errors import StartError
from pkgbatch.providers.process import SYSTEM_PATH, system_environment

_BERKELEY_DB = "/var/lib/rpm/Packages"


class PackageManager(NamedTuple):
    name: str
    family: str
    worker: str
    command: str
    bindings: str
    """This is the name of the package that has the Python bindings."""

    @property
    def survives_a_kill(self) -> bool:
        """Tells whether its worker may be killed outside a commit.

        A Berkeley database stays open, and a kill can corrupt it.
        """
        return self.family != "rpm" or not (self is YUM or os.path.exists(_BERKELEY_DB))

    def interpreters(self) -> Iterator[str]:
        if self is YUM:
            yield from filter(os.path.exists, ("/usr/bin/python2.7", "/usr/bin/python2"))
            return
        yield from filter(os.path.exists, ("/usr/libexec/platform-python", "/usr/bin/python3"))
        # /usr/bin/python3 may have been pointed away from the Python that the bindings are for.
        for name in sorted(os.listdir("/usr/bin")):
            if re.fullmatch(r"python3\.\d+", name):
                yield f"/usr/bin/{name}"


APT = PackageManager("apt", "apt", "apt.worker", "apt-get", "python3-apt")
DNF = PackageManager("dnf", "rpm", "rpm.dnf4.backend", "dnf", "python3-dnf")
DNF5 = PackageManager("dnf5", "rpm", "rpm.dnf5.backend", "dnf5", "python3-libdnf5")
YUM = PackageManager("yum", "rpm", "rpm.yum3.backend", "yum", "yum")
BUILT_IN = {manager.name: manager for manager in (APT, DNF, DNF5, YUM)}


def find_command(command: str) -> str | None:
    return shutil.which(command, path=SYSTEM_PATH)


def host_manager(release_file: str = os_release.PATH) -> PackageManager:
    """Chooses by the distribution, so Debian with dnf on it is still an apt host."""
    release = os_release.read(release_file)
    family = os_release.family(release)
    if family == "apt":
        return APT
    if family == "rpm":
        return real_manager(DNF if find_command("dnf") or find_command("dnf5") else YUM)
    what = " ".join(sorted(os_release.kinds(release))) or "unknown"
    raise StartError(f"no known package manager for this distribution ({what}); name a provider")


def real_manager(manager: PackageManager) -> PackageManager:
    """Returns what really answers to the command: `yum` is often dnf, and `dnf` often dnf5."""
    path = find_command(manager.command)
    if manager not in (DNF, YUM):
        return manager
    if path is None:
        return DNF if find_command("dnf") else DNF5 if find_command("dnf5") else manager
    real = os.path.basename(os.path.realpath(path))
    if real.startswith("dnf"):
        return DNF5 if real == "dnf5" else DNF
    version = subprocess.run(
        [path, "--version"], capture_output=True, env=system_environment(), check=False
    ).stdout
    return DNF5 if version.startswith(b"dnf5") else DNF if version.startswith(b"4.") else manager


def own_systemd_scope() -> list[str]:
    """Returns the command that starts a worker outside our own systemd unit, if systemd runs.

    Stopping a unit kills every process in it, and an upgrade may itself restart ours.
    """
    may_ask = os.geteuid() == 0 and os.path.isdir("/run/systemd/system")
    command = may_ask and find_command("systemd-run")
    return [command, "--scope", "--quiet", "--description=pkgbatch worker", "--"] if command else []
