"""This module finishes what a killed or a failed transaction left.

rpm lists a package as installed before its %post has run, and never comes back to it.
"""

import os
import subprocess
from collections import namedtuple

from pkgbatch.filesystem import files, leftovers
from pkgbatch.protocol.records import Fault
from pkgbatch.protocol.scrubber import read_tail
from pkgbatch.workers.replies import OUTPUT_LIMIT
from pkgbatch.workers.rpm.nevra import key, label
from pkgbatch.workers.runtime import system

MYPY = False
if MYPY:
    from typing import Iterable, List, Sequence

    from pkgbatch.workers.rpm.nevra import Rpm

_Scriptlet = namedtuple("_Scriptlet", "name tag")
_POST, _POSTTRANS = _Scriptlet("%post", "POSTIN"), _Scriptlet("%posttrans", "POSTTRANS")
_PATH = "/sbin:/bin:/usr/sbin:/usr/bin"


def finish_scripts(arrived, new):
    # type: (Sequence[Rpm], Sequence[str]) -> List[Fault]
    """Runs the scripts that a kill may have cut off, as `dpkg --configure` would.

    rpm installs one package at a time, so only the last to arrive can lack its %post. A reinstall
    would not do: it runs the removal scripts too, and tells the others that this is an upgrade.
    """
    in_order = sorted(arrived, key=lambda package: int(_query(package, "%{DBINSTANCE}")))
    due = [(p, _POST) for p in in_order[-1:]] + [(p, _POSTTRANS) for p in in_order]
    return [fault for p, script in due for fault in _run(p, script, 1 if label(p) in new else 2)]


def _run(package, script, instances):
    # type: (Rpm, _Scriptlet, int) -> List[Fault]
    """Runs an installed package's script as rpm would. `instances` is the script's `$1`."""
    program = _query(package, "[%%{%sPROG}\\n]" % script.tag).splitlines()
    body = _query(package, "%%|%s?{%%{%s}}|" % (script.tag, script.tag))
    if not program:
        return []
    prefixes = _query(package, "[%{INSTPREFIXES}\\n]").splitlines()
    variables = {"RPM_INSTALL_PREFIX%d" % n: prefix for n, prefix in enumerate(prefixes)}
    variables.update({"RPM_INSTALL_PREFIX": prefixes[0]} if prefixes else {}, PATH=_PATH)
    with leftovers.private_folder() as folder, system.environment(variables):
        path, log = os.path.join(folder, "script"), os.path.join(folder, "output")
        files.write(path, body.encode("utf-8"), files.PRIVATE)
        if program == ["<lua>"]:
            lua = "_G.arg = {'<lua>', %d}; dofile(os.getenv('SCRIPT'))" % instances
            command = ["env", "SCRIPT=" + path, "rpm", "--eval", "%%{lua: %s}" % lua]
        else:
            command = program + ([path, str(instances)] if body else [])
        with open(log, "w+b") as output:  # A daemon could keep a pipe open.
            if not subprocess.call(["env", "--"] + command, stdout=output, stderr=output):
                return []
            said = read_tail(output.fileno(), OUTPUT_LIMIT)
    message = "the %s script of %s was cut short, and failed when it was run again: %s"
    return [Fault("script", [key(package)], message % (script.name, label(package), said))]


def take_back(packages):
    # type: (Iterable[Rpm]) -> bool
    """Erases packages without their scripts, which may delete data older than the package."""
    command = ["rpm", "--erase", "--nodeps", "--noscripts", "--notriggers", "--"]
    return not subprocess.call(command + [label(package) for package in packages])


def _query(package, fields):
    # type: (Rpm, str) -> str
    return system.output_of(["rpm", "--query", "--queryformat", fields, "--", label(package)])
