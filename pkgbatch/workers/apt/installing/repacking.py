"""This module has dpkg-repack make an archive of an installed package."""

import glob
import os
import re
import subprocess
import tempfile
from typing import Dict

from pkgbatch.filesystem import files
from pkgbatch.workers.apt.database.build_identity import md5_at, own_name
from pkgbatch.workers.apt.database.dpkg import admin_path
from pkgbatch.workers.replies import WorkerError, tail
from pkgbatch.workers.runtime import system

# dpkg-repack exits with 0 whatever happens.
_FAILED = "problems found processing"
_ENTRY = re.compile(rb"^/.*\n(?:[^/\n].*\n)*", re.MULTILINE)
"""An entry of `dpkg-query -L` is a path, with any line about its diversion."""
_IN_ORDER = b"""#!/bin/sh
case " $* " in *" -L "*) exec cat "${0%/*}/list";; esac
PATH=${PATH#*:} exec dpkg-query "$@"
"""


def repack(package: str, folder: str, purging: bool) -> str:
    """Returns the archive, which is in the folder."""
    os.chmod(folder, files.PRIVATE_FOLDER)  # An installed file may hold a secret by now.
    name = package if ":" in package else own_name(package)
    tree = _generate(name, folder)
    _leave_out_edits(tree, _conffiles(name), purging)
    archive = os.path.join(folder, "repacked.deb")
    # dpkg has accepted this package once, so a newer dpkg-deb is not to find fault with it.
    system.output_of(["dpkg-deb", "--nocheck", "-Zgzip", "-z1", "--build", tree, archive])
    return archive


def _generate(name: str, folder: str) -> str:
    """Returns the folder with the package's files.

    dpkg-repack takes a merged /lib or /bin for the package's own link, unless the next line of
    `dpkg-query -L` is inside it. dpkg lists links last, so it is given that list in order.
    """
    entries = _ENTRY.findall(subprocess.check_output(["dpkg-query", "-L", name]))
    entries.sort(key=lambda entry: entry.partition(b"\n")[0].split(b"/"))
    # /var/tmp may be mounted noexec, and dpkg's own folder cannot be.
    with tempfile.TemporaryDirectory(prefix="pkgbatch-", dir=admin_path("")) as tools:
        files.write(os.path.join(tools, "list"), b"".join(entries), files.PRIVATE)
        files.write(os.path.join(tools, "dpkg-query"), _IN_ORDER, 0o700)
        done = subprocess.run(
            ["dpkg-repack", "--generate", "--tag=none", name],
            cwd=folder,
            env={**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
        )
    trees = glob.glob(os.path.join(glob.escape(folder), "dpkg-repack*"))
    if done.returncode or _FAILED in done.stderr or len(trees) != 1:
        raise WorkerError(tail(" ".join(done.stderr.split())) or "dpkg-repack made nothing")
    return trees[0]


def _conffiles(name: str) -> Dict[str, str]:
    """Maps each current configuration file to the MD5 with which the package shipped it."""
    listed = system.output_of(["dpkg-query", "-W", "-f", "${Conffiles}\n", name])
    return dict(re.findall(r"^ (/.*) ([0-9a-f]{32}|newconffile)$", listed, re.MULTILINE))


def _leave_out_edits(tree: str, conffiles: Dict[str, str], purging: bool) -> None:
    """Takes the edited and the deleted configuration files out of the package.

    dpkg would otherwise take an edit for the package's own text, and the next upgrade would
    overwrite it without a word. A file that the package lacks stays on the host as it is.
    """
    listed = []
    for path, shipped in conffiles.items():
        copy = tree + path
        if (
            os.path.isfile(copy)
            and not os.path.islink(copy)
            and (purging or md5_at(copy) == shipped)
        ):
            listed.append(f"{path}\n")
        elif os.path.lexists(copy):
            os.unlink(copy)
    listing = os.path.join(tree, "DEBIAN", "conffiles")
    if os.path.exists(listing):
        files.write(listing, os.fsencode("".join(listed)), files.PUBLIC)
