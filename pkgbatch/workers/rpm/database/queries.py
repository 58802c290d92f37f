"""This module asks the `rpm` command about the database and about package files.

That is one reader for three managers, it is independent of the manager whose work it judges, and it
still works after a transaction has replaced rpm's libraries.
"""

import glob
import os
import re
import subprocess

from pkgbatch.workers import boot
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.nevra import Rpm, format_version, key, label, split_arch
from pkgbatch.workers.runtime import system

MYPY = False
if MYPY:
    from typing import Dict, List, Set, Tuple

USUAL_FOLDERS = ("/usr/lib/sysimage/rpm", "/var/lib/rpm")

# `needs-restarting --reboothint`, which many hosts lack, watches these and the listed packages.
_NEED_A_REBOOT = {"glibc", "linux-firmware", "microcode_ctl", "systemd"}
_NEED_A_REBOOT |= {"dbus", "dbus-broker", "dbus-daemon"}
_LISTS = "/etc/dnf/plugins/needs-restarting.d/*.conf"
_KERNEL = {"kernel", "kernel-core", "kernel-rt", "kernel-uname-r", "installonlypkg(kernel)"}

_VERIFY = ["rpm", "--verify", "--nofiles", "--noscripts"]
_QUERY = ["rpm", "--query", "--nodigest", "--nosignature", "--queryformat"]
_IDENTITY = "%{NAME} %{ARCH} %{EPOCH} %{VERSION} %{RELEASE}"
# A header has the checksum of every file. Old releases of rpm know only the first of its digests.
_DIGESTS = ("SHA1HEADER", "SHA256HEADER")


def _parse(line):
    # type: (str) -> Rpm
    name, arch, epoch, version, release = line.split(" ")
    return Rpm(name, arch, format_version(epoch, version, release), True, "", None)


def has_dependencies(package):
    # type: (Rpm) -> bool
    return system.succeeds(_VERIFY + ["--", label(package)])


def with_broken_dependencies():
    # type: () -> List[str]
    command = _VERIFY + ["--all", "--nodigest", "--nosignature"]
    report = subprocess.Popen(command, stdout=subprocess.PIPE).communicate()[0]
    return re.findall(r"Unsatisfied dependencies for (\S+):", report.decode("utf-8", "replace"))


def owners_of(path):
    # type: (str) -> List[Rpm]
    listed = system.output_of(_QUERY + [_IDENTITY + "\\n", "--file", path])
    return list(map(_parse, listed.splitlines()))


def modular_packages():
    # type: () -> Dict[str, str]
    """Maps the key of each package that was built for a stream to its `MODULE:STREAM`."""
    if "MODULARITYLABEL" not in system.output_of(["rpm", "--querytags"]).split():
        return {}
    fields = "%|MODULARITYLABEL?{" + _IDENTITY + "\\t%{MODULARITYLABEL}\\n}|"
    rows = (line.split("\t") for line in system.output_of(_QUERY + [fields, "--all"]).splitlines())
    return {key(_parse(identity)): ":".join(origin.split(":")[:2]) for identity, origin in rows}


def running_kernel():
    # type: () -> Set[str]
    """Returns the labels of the packages that own the running kernel's image or its modules."""
    owners = set()  # type: Set[str]
    for path in boot.kernel_files():
        try:
            owners.update(map(label, owners_of(path)))
        except WorkerError:  # No package owns it.
            continue
    return owners


def read_local_file(path):
    # type: (str) -> Rpm
    return _parse(query_file(_IDENTITY, path))


def query_file(fields, path):
    # type: (str, str) -> str
    return _with_file(_QUERY + [fields, "--nomanifest", "--package"], path).strip()


def check_local_file(path):
    # type: (str) -> None
    _with_file(["rpm", "--checksig", "--nosignature"], path)


def _with_file(command, path):
    # type: (List[str], str) -> str
    # rpm expands macros and globs in a path, so it gets a descriptor.
    try:
        with open(path, "rb") as stream:
            return system.output_of(command + ["/dev/stdin"], stdin=stream)
    except WorkerError:
        raise WorkerError("it is corrupt, or not an rpm package")
    except EnvironmentError as error:
        raise WorkerError(str(error.strerror))


class PackageListing(object):
    """Lists every installed package, with the names that it provides and obsoletes."""

    def __init__(self):
        # type: () -> None
        self.reboot_is_due = False
        self._folder = ""
        self._stamp = None  # type: object
        self._listed = []  # type: List[Tuple[Rpm, str]]

    def read(self):
        # type: () -> List[Tuple[Rpm, str]]
        """Asks rpm again, unless its database is in a usual place and untouched."""
        stamps = {folder: _stamp_of(folder) for folder in USUAL_FOLDERS}
        if not self._stamp or self._stamp != stamps[self._folder]:
            fields = _IDENTITY + "\\t[%{PROVIDENAME} ][%{OBSOLETENAME} ]\\t%{INSTALLTIME}\\n"
            lines = system.output_of(_QUERY + [fields, "--all", "--eval=%{_dbpath}"]).splitlines()
            rows = [line.split("\t") for line in lines[1:]]
            self._listed = [(_parse(identity), aliases) for identity, aliases, _ in rows]
            booted = boot.boot_time()
            recent = [
                listed
                for listed, (_, _, time) in zip(self._listed, rows)
                if time.isdigit() and int(time) + 1 > booted  # rpm drops the fraction.
            ]
            self.reboot_is_due = boot.has_new_kernel_image() or _need_a_reboot(recent)
            self._folder, self._stamp = lines[0], stamps.get(lines[0])
        return self._listed

    def forget(self):
        # type: () -> None
        self._stamp = None


def _need_a_reboot(listed):
    # type: (List[Tuple[Rpm, str]]) -> bool
    """Says whether any of these packages is a kernel, or is one that dnf would reboot for."""
    watched = set(_NEED_A_REBOOT)
    for path in glob.glob(_LISTS):
        with open(path) as stream:
            watched.update(stream.read().split())
    for package, aliases in listed:
        provided = set(aliases.split())
        is_kernel = provided & _KERNEL and "kernel-devel-uname-r" not in provided
        if is_kernel or package.name in watched:
            return True
    return False


def _stamp_of(folder):
    # type: (str) -> object
    """Returns a value that changes whenever the database does, or None if it cannot tell."""

    def sizes_and_times(*names):
        # type: (str) -> List[Tuple[int, float]]
        paths = filter(os.path.exists, (os.path.join(folder, name) for name in names))
        return [(status.st_size, status.st_mtime) for status in map(os.stat, paths)]

    # sqlite's log holds changes that the main file does not show yet.
    if any(size for size, _ in sizes_and_times("rpmdb.sqlite-wal")):
        return None
    return sizes_and_times("rpmdb.sqlite", "Packages", "Packages.db")


def _digest_format():
    # type: () -> str
    known = system.output_of(["rpm", "--querytags"]).split()
    return "".join("%%{%s}" % tag for tag in _DIGESTS if tag in known)


def identify(path):
    # type: (str) -> str
    """Returns the digests of a file's header, which tell two builds of one version apart."""
    return query_file(_digest_format(), path)


def has_build(package, build):
    # type: (str, str) -> bool
    name = split_arch(package, None)[0]
    fields = _digest_format() + "\n"
    builds = system.output_of(["rpm", "--query", "--queryformat", fields, "--", name])
    return build in builds.splitlines()
