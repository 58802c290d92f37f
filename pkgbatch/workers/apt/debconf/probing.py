"""This module runs a config script against a database in memory, to learn what it finds.

Such a script should change no file, but some do, as iperf3's does. So it runs as nobody first. If
it has to run as root, the kernel is asked to refuse its writes.
"""

import os
import re
import subprocess
from typing import Callable, Dict, Optional, Sequence

from pkgbatch.filesystem import leftovers
from pkgbatch.filesystem.files import write
from pkgbatch.workers.apt.debconf import config_files
from pkgbatch.workers.apt.debconf.client import Debconf, encoded
from pkgbatch.workers.apt.debconf.control_files import DebPackage
from pkgbatch.workers.apt.debconf.conversation import (
    Conversation,
    ScriptFailed,
    load_templates,
    put,
    variables_for,
)
from pkgbatch.workers.apt.debconf.questions import Question
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.runtime import system

_SECONDS = "120"
_DENIAL = re.compile(r"(?m)^.*(?:Permission denied|Operation not permitted).*$")
_PATH = re.compile(r"(?:/[\w.+@-]+)+")


def probe_config(
    package: DebPackage,
    stored: Sequence[Question],
    offered: Sequence[Question] = (),
    arguments: Optional[Sequence[str]] = None,
    companions: Sequence[DebPackage] = (),
    seen: Optional[Dict[str, bool]] = None,
) -> Conversation:
    """Runs the script with the `stored` answers in the database, and `offered` ones on request.

    The templates of the `companions` are loaded too. `seen` says which questions are to look as if
    somebody had answered them. If the script must change the host, the result is empty.
    """
    if not package.text("config"):
        return Conversation()
    action, version = arguments or ("configure", package.version)
    variables = dict(variables_for(package, "config", action), LC_ALL="C", TMPDIR="/tmp")

    def attempt(as_nobody: bool) -> Conversation:
        conversation = Conversation(offered)
        with leftovers.private_folder() as folder, Debconf() as debconf:
            os.chmod(folder, 0o755)
            for other in (*companions, package):
                load_templates(debconf, other, _file(other, "templates", folder))
            put(debconf, stored)
            for name, is_seen in (seen or {}).items():
                debconf.command(f"FSET {name} seen {str(is_seen).lower()}")
            command = ["timeout", _SECONDS, _file(package, "config", folder), action, version]
            try:
                with system.environment(variables):
                    conversation.run(debconf, package, command, as_nobody, read_only=True)
            except ScriptFailed as error:
                conversation.failure = str(error)
            for name in conversation.written.union(conversation.asked):
                left = debconf.show(name)
                if left:
                    conversation.values[name] = left.value
        return conversation

    return _with_least_privilege(package, attempt)


def _with_least_privilege(
    package: DebPackage, attempt: Callable[[bool], Conversation]
) -> Conversation:
    """Runs the script as root only if it has to read a private file or a password."""
    is_root = not os.geteuid()
    try:
        outcome = attempt(is_root)
    except subprocess.SubprocessError:
        raise WorkerError("cannot become the user nobody, to run a config script") from None
    denials = [_PATH.findall(line) for line in _DENIAL.findall(outcome.said)]
    if not all(any(map(config_files.is_private, paths)) for paths in denials):
        return Conversation()  # It was refused something that it may read, so it tried to write.
    names_private = any(map(config_files.is_private, config_files.consulted_by(package)))
    if not (denials or names_private or outcome.wanted_password):
        return Conversation() if outcome.failure else outcome
    if not is_root:
        raise WorkerError(f"only root can see which answers {package.key} has kept")
    outcome = attempt(False)
    if _DENIAL.search(outcome.said):
        return Conversation()  # Root is refused nothing but writing.
    if outcome.failure:
        raise ScriptFailed(f"the config script of {package.key} failed: {outcome.failure}")
    return outcome


def _file(package: DebPackage, name: str, folder: str) -> str:
    """Returns the path of a control file. An incoming package's is written to the folder."""
    if not package.is_incoming:
        return package.path(name)
    path = os.path.join(folder, f"{package.owner}.{name}")
    write(path, encoded(package.text(name)), 0o755)
    return path
