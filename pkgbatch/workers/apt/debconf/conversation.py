"""This module runs a package's script, and answers its debconf questions as a person would."""

import os
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from typing import Any, Dict, List, Sequence, Set

from pkgbatch.protocol.scrubber import read_tail
from pkgbatch.workers.apt.debconf.client import Debconf, decoded, encoded
from pkgbatch.workers.apt.debconf.confinement import forbid_writing
from pkgbatch.workers.apt.debconf.control_files import DebPackage
from pkgbatch.workers.apt.debconf.questions import Question
from pkgbatch.workers.replies import OUTPUT_LIMIT, WorkerError

_NOBODY = 65534
_MOST_REPEATS = 10
_ENDLESS = 500


class ScriptFailed(WorkerError):
    reason = "script"


class Conversation:
    """Records what scripts do with questions, and gives them the `offered` answers on request."""

    def __init__(self, offered: Sequence[Question] = ()) -> None:
        self._offered = {question.name: question for question in offered}
        self.asked: Dict[str, int] = Counter()
        self.read: Set[str] = set()
        self.written: Set[str] = set()
        self.variables: Dict[str, Dict[str, str]] = {}
        """This maps each offered question to the variables that filled in its choices."""
        self.values: Dict[str, str] = {}
        """After `probe_config`, these are the values that the script left."""
        self.failure = ""
        """If a probed script failed, this says how."""
        self.said = ""
        """This is the end of the last script's output. It is not masked, so no message has it."""
        self.wanted_password = False
        """This says that a script without root asked for a password, and got an empty one."""
        self._waiting: List[Question] = []
        self._as_nobody = False

    def run(
        self,
        debconf: Debconf,
        package: DebPackage,
        command: Sequence[str],
        as_nobody: bool = False,
        read_only: bool = False,
    ) -> None:
        """Runs the command, and relays debconf's protocol between it and the database."""
        self._as_nobody = as_nobody
        self.asked.update(dict.fromkeys(self.asked, 0))
        debconf.begin(package.owner)
        confine = forbid_writing if read_only else None
        # The output goes to a file, since a daemon that the script starts may hold a pipe for ever.
        with tempfile.TemporaryFile() as output:
            script: Any = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                cwd="/",
                env=dict(_environment(as_nobody), DEBIAN_HAS_FRONTEND="1"),
                preexec_fn=_become_nobody if as_nobody else confine,
            )
            try:
                self._serve(debconf, script)
            except BaseException:
                script.terminate()
                raise
            finally:
                with suppress(BrokenPipeError):
                    script.stdin.close()
                script.wait()
                script.stdout.close()
            output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_LIMIT))
            self.said = output.read().decode(errors="replace")
            _require_success(script.returncode, output)

    def _serve(self, debconf: Debconf, script: Any) -> None:
        for raw in script.stdout:
            line = decoded(raw).rstrip("\n").lstrip("\0")
            if line.strip().upper() == "STOP":
                return
            with suppress(BrokenPipeError):
                script.stdin.write(encoded(self._reply(debconf, line) + "\n"))
                script.stdin.flush()

    def _reply(self, debconf: Debconf, line: str) -> str:
        """Records one command of a script, passes it to debconf, and returns what to reply."""
        verb, first, second = (*line.split(), "", "", "")[:3]
        verb = verb.upper()
        if verb == "GET":
            self.read.add(first)
            stored = debconf.show(first) if self._as_nobody or os.geteuid() else None
            if stored and stored.type == "password":
                self.wanted_password = True
                return "0 "
        elif verb in ("SET", "RESET"):
            self.written.add(first)
        reply = debconf.command(line)
        if verb == "INPUT" and reply.startswith("30"):
            return self._ask(debconf, second) or reply
        if verb == "GO":
            put(debconf, self._waiting)
            self._waiting = []
        return reply

    def _ask(self, debconf: Debconf, name: str) -> str:
        """Pretends to show an offered question, as scripts such as postfix's act only on those."""
        self.asked[name] += 1
        if self.asked[name] > (_MOST_REPEATS if name in self._offered else _ENDLESS):
            raise ScriptFailed(f"it does not accept the answer to {name}, and asks again and again")
        stored = debconf.show(name)
        if name not in self._offered or not stored:
            return ""
        self.variables[name] = stored.variables
        self._waiting.append(self._offered[name])
        return "0 question will be asked"


def put(debconf: Debconf, questions: Sequence[Question]) -> None:
    for question in questions:
        owners = [package.owner for package in question.owners]
        debconf.put(question.name, question.kind, question.answer, owners)


def load_templates(debconf: Debconf, package: DebPackage, path: str) -> None:
    if package.text("templates"):
        debconf.command(f"X_LOADTEMPLATEFILE {path} {package.owner}")


def variables_for(package: DebPackage, script: str, mode: str) -> Dict[str, str]:
    """Returns what dpkg would tell the script, or dpkg-reconfigure if that is the mode."""
    variables = {"DPKG_MAINTSCRIPT_PACKAGE": package.name, "DPKG_MAINTSCRIPT_NAME": script}
    return dict(variables, DEBCONF_RECONFIGURE="1") if mode == "reconfigure" else variables


def run_alone(command: Sequence[str]) -> None:
    """Runs a script that does not talk to debconf, so that its helpers can open the database."""
    with tempfile.TemporaryFile() as output:
        code = subprocess.call(command, stdout=output, stderr=output, cwd="/")
        _require_success(code, output)


def _environment(as_nobody: bool) -> Dict[str, str]:
    """Gives the user nobody no secrets, since that user's other processes could read them."""
    shared = ("PATH", "DEBIAN_FRONTEND", "DEBCONF_RECONFIGURE", "DPKG_MAINTSCRIPT_")
    return {k: v for k, v in os.environ.items() if not as_nobody or k.startswith(shared)}


def _become_nobody() -> None:
    os.setgroups([])
    os.setgid(_NOBODY)
    os.setuid(_NOBODY)


def _require_success(code: int, output: Any) -> None:
    if code:
        said = read_tail(output.fileno(), OUTPUT_LIMIT)
        raise ScriptFailed(f"exit status {code}: {said}".rstrip(": "))
