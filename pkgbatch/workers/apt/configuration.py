"""This module loads apt's configuration as apt-get sees it, and changes it for one worker."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from typing import Dict, Iterator, List
from urllib.parse import unquote

import apt_pkg

from pkgbatch.workers.replies import WorkerError

PRIVATE_DATABASE = "PKGBATCH_DPKG_COPY"
"""This variable names the copy of dpkg's database that the later batches of a dry run read."""

PRETENDED_ARCHITECTURES = "PKGBATCH_ARCHITECTURES"
"""This variable has the architectures that a dry run would have added."""

_overrides: Dict[str, str] = {}


def pretended_architectures() -> List[str]:
    return os.environ.get(PRETENDED_ARCHITECTURES, "").split()


def load() -> None:
    """Reads the host's settings, and adds those that keep a transaction from asking anything."""
    apt_pkg.init_config()
    config = apt_pkg.config
    # Some defaults, such as apt 3's solver, depend on the program's name, so we pose as apt-get.
    dump = subprocess.check_output(
        ["apt-get", "dump", "--format", "%F %V%n"],
        executable=shutil.which("apt-config"),
        universal_newlines=True,
    )
    settings = [list(map(unquote, line.split(" ", 1))) for line in dump.splitlines()]
    for name in config.list():
        config.clear(name)
    for name, value in settings:
        config[name] = value

    config["CommandLine::AsString"] = "pkgbatch install"
    config["Dpkg::Use-Pty"] = "false"  # With a terminal, a script could wait on /dev/tty.
    if "--force-confnew" not in config.value_list("DPkg::Options"):
        config["DPkg::Options::"] = "--force-confdef"
        config["DPkg::Options::"] = "--force-confold"
    os.environ.update(
        DEBIAN_FRONTEND="noninteractive",
        APT_LISTCHANGES_FRONTEND="none",
        APT_LISTBUGS_FRONTEND="none",
    )
    copy = os.environ.get(PRIVATE_DATABASE)
    if copy:
        os.environ["DPKG_ADMINDIR"] = copy
        override("Dir::State::status", os.path.join(copy, "status"))
        override("Dir::State::extended_states", os.path.join(copy, "extended_states"))
    if pretended_architectures():
        both = [*config.value_list("APT::Architectures"), *pretended_architectures()]
        override("APT::Architectures", ",".join(both))
    apt_pkg.init_system()


def override(name: str, value: str) -> None:
    """Sets a value in this process, and for any apt-get that is run with `overrides()`."""
    apt_pkg.config[name] = _overrides[name] = value


@contextmanager
def overriding(name: str, value: str) -> Iterator[None]:
    """Acts as `override` within the block."""
    was = apt_pkg.config.get(name)
    override(name, value)
    try:
        yield
    finally:
        del _overrides[name]
        apt_pkg.config.clear(name)
        if was:
            apt_pkg.config[name] = was


def overrides() -> List[str]:
    return [f"-o{name}={value}" for name, value in _overrides.items()]


def local_files() -> List[str]:
    """Returns the links to the batch's own .deb files, which apt takes for sources."""
    sources = apt_pkg.config.value_list("APT::Sources::With")
    return [path for path in sources if path.endswith(".deb")]


def preferences_file(stanzas: str, folder: str, purpose: str) -> str:
    """Writes a file with these pins ahead of those that are in force, and returns its path."""
    path = os.path.join(folder, f"preferences-{purpose}-{os.getpid()}")
    in_force = apt_pkg.config.find_file("Dir::Etc::preferences")
    with open(path, "wb") as stream:
        stream.write(stanzas.encode())
        with suppress(FileNotFoundError), open(in_force, "rb") as original:
            stream.write(original.read())
    return path


def require_own_root() -> None:
    """Refuses settings that would install under another root, where we would not see it."""
    config = apt_pkg.config
    places = [
        ("Dir::State::status", config.find_file("Dir::State::status"), "/var/lib/dpkg/status"),
        ("DPkg::Chroot-Directory", config.find("DPkg::Chroot-Directory"), "/"),
        ("DPKG_ROOT", os.environ.get("DPKG_ROOT"), "/"),
        ("DPKG_ADMINDIR", os.environ.get("DPKG_ADMINDIR"), "/var/lib/dpkg"),
    ]
    elsewhere = [
        f"{name} is {path}"
        for name, path, usual in places
        if path and os.path.realpath(path) != os.path.realpath(usual)
    ] + [
        f"DPkg::Options has {option}"
        for option in config.value_list("DPkg::Options")
        if option.startswith(("--root", "--instdir", "--admindir"))
    ]
    if elsewhere:
        raise WorkerError(
            f"it is set up for another root ({elsewhere[0]}; is APT_CONFIG set?), "
            "and pkgbatch manages only the system that it runs on"
        )


@contextmanager
def temporarily(options: Dict[str, str]) -> Iterator[None]:
    """Sets values within the block, for this process only."""
    saved = {name: apt_pkg.config.get(name) for name in options}
    try:
        for name, value in options.items():
            apt_pkg.config[name] = value
        yield
    finally:
        for name, value in saved.items():
            apt_pkg.config[name] = value
