"""This module asks apt-get itself what it would do, for cases that its library gets differently."""

import re
import subprocess
from typing import Dict, Optional, Sequence

import apt_pkg

from pkgbatch.workers.apt import configuration
from pkgbatch.workers.apt.database.dpkg import key_of_qualified
from pkgbatch.workers.replies import NoSolution, tail

_MOVE = re.compile(r"^(?:Inst (\S+) (?:\[\S+\] )?\((\S+)|(?:Remv|Purg) (\S+))", re.MULTILINE)
_CAUSE = re.compile(r"^(?:The following packages have unmet dependencies:|E: )", re.MULTILINE)

# These settings turn off any mode that the host has put apt-get in, since the state decides.
_MODES_OFF = "Assume-Yes AutomaticRemove Download-Only Only-Upgrade Print-URIs ReInstall"
_PLAIN_MODE = [
    *(f"APT::Get::{mode} false;" for mode in _MODES_OFF.split()),
    "APT::Get::Upgrade true; APT::Update false; APT::Color false; quiet 1;",
    "#clear APT::Install;",  # These are hooks, which run even in a simulation.
    "#clear AptCli;",
]


def simulate(
    arguments: Sequence[str], verb: Sequence[str] = ("install",)
) -> Dict[str, Optional[str]]:
    """Maps each moving package to its new version, or to None if it would be removed."""
    files = [f"--with-source={path}" for path in apt_pkg.config.value_list("APT::Sources::With")]
    options = ["--simulate", "--config-file=/dev/stdin", *configuration.overrides(), *files]
    done = subprocess.run(
        ["apt-get", *verb, *options, *arguments],
        input="\n".join([*_PLAIN_MODE, ""]),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode:
        cause = _CAUSE.search(done.stdout)
        raise NoSolution(tail(" ".join(done.stdout[cause.start() if cause else 0 :].split())))
    # apt may remove a package for a while and bring it back, so its last line counts.
    moves = _MOVE.findall(done.stdout)
    return {key_of_qualified(new or gone): version or None for new, version, gone in moves}
