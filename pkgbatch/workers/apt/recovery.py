"""Finishing what a killed or a failed transaction left. The database says how it went."""

import subprocess
from typing import List, Sequence

import apt_pkg

from pkgbatch.workers.apt.database import Database
from pkgbatch.workers.runtime import system


def repair() -> None:
    _dpkg("--configure", "--pending")
    left = Database()
    if left.broken():  # dpkg alone cannot fetch what is missing, nor unpack anything again
        options = ["--fix-broken", "--no-remove", "--reinstall", "--yes", "-oDebug::NoLocking=1"]
        options += [f"-oDPkg::Options::={o}" for o in apt_pkg.config.value_list("DPkg::Options")]
        system.succeeds(["apt-get", "install", *options, "--", *left.half_unpacked()])


def salvage(new: List[str], unwanted: List[str]) -> List[str]:
    # A half-configured package had its turn: its script is not run a second time.
    waiting = [name for name, status in Database().status.items() if status == "unpacked"]
    _dpkg_each("--configure", [name for name in waiting if name not in unwanted])
    # Removed, not purged: a purge may delete data that was there before the package.
    to_remove = set(unwanted).union(Database().broken()).intersection(new)
    _dpkg_each("--remove", sorted(to_remove), "--force-remove-reinstreq")
    _dpkg("--triggers-only", "--pending")
    return Database().broken()


def _dpkg_each(action: str, names: Sequence[str], *options: str) -> None:
    # dpkg finds a bare name ambiguous when two architectures of it are there.
    if names:
        known, native = Database().keys_by_name, apt_pkg.config["APT::Architecture"]
        exact = [f"{name}:{native}" if len(known.get(name, ())) > 1 else name for name in names]
        _dpkg(*options, action, "--", *exact)


def _dpkg(*arguments: str) -> None:
    command = ["dpkg", *apt_pkg.config.value_list("DPkg::Options"), *arguments]
    subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
