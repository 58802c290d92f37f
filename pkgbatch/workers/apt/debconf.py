"""Answers to the questions of package scripts."""

import os
import re
import shutil
import subprocess
from typing import Collection, Dict, List, NamedTuple, Sequence

from pkgbatch.workers.answers import WorkerError, tail
from pkgbatch.workers.protocol import Answer
from pkgbatch.workers.runtime import system

# debconf's commands either lock its database, or cannot say who owns a question.
_QUERY = r"""
use Debconf::Db; use Debconf::Question;
Debconf::Db->load(readonly => "true");
for my $question (grep { defined } map { Debconf::Question->get($_) } @ARGV) {
    my @fields = map { scalar eval { $question->$_ } // "" } qw(name type owners value);
    print join("\t", @fields), "\0";
}
"""
_OWNER = "pkgbatch"
_CONFIG = re.compile(r"(?im)^Config:\s*(\S+)")
# As DEBCONF_DB_OVERRIDE, except that a script's attempt to change an answer is no error.
_STACK = """

Name: pkgbatch_answers
Driver: File
Readonly: {readonly}
Filename: {answers}

Name: pkgbatch
Driver: Stack
Required: false
Stack: pkgbatch_answers, {own}
"""


class _Stored(NamedTuple):
    type: str = ""
    owners: str = ""
    value: str = ""


def _read(answers: Sequence[Answer]) -> Dict[str, _Stored]:
    listed = system.output_of(["perl", "-e", _QUERY, "--", *(a.question for a in answers)])
    rows = (row.split("\t", 3) for row in listed.split("\0")[:-1])
    return {name: _Stored(*fields) for name, *fields in rows}


def unanswered(answers: Sequence[Answer]) -> Dict[str, List[str]]:
    """The questions whose stored answer is another, each with the packages that ask it."""
    if not shutil.which("debconf-set-selections"):  # then no package asks anything
        return {}
    stored, stale = _read(answers), {}
    for answer in answers:
        kind, owners, value = stored.get(answer.question, _Stored())
        # Scripts wipe a password once they have used it, and only root can read one.
        wiped = kind == "password" and not value
        if answer.question not in stored or not (wiped or value == answer.value.strip()):
            stale[answer.question] = [o for o in owners.split(", ") if o not in ("", _OWNER)]
    return stale


def preseed(answers: Sequence[Answer], coming: Collection[str]) -> None:
    """Store the answers of the packages that are about to be configured, and of no others."""
    stale = unanswered(answers) if answers else {}
    due = {question for question, owners in stale.items() if set(owners) <= set(coming)}
    store([answer for answer in answers if answer.question in due])


def reconfigure(packages: Sequence[str], answers: Sequence[Answer], folder: str) -> None:
    """The answers are only lent to the scripts, so that after a failure the next run tries again.

    A script may replace one with what the host's files say, as tzdata does. Then it runs again,
    and cannot. That is not the first try, since postfix notes its changes in a question's flags.
    """
    for readonly in (False, True) if packages else ():
        with system.environment(_overriding(answers, folder, readonly)):
            for package in packages:
                _run(["dpkg-reconfigure", "--frontend=noninteractive", "--", package])
            if not unanswered(answers):
                return


def _overriding(answers: Sequence[Answer], folder: str, readonly: bool) -> Dict[str, str]:
    path = os.path.join(folder, f"answers-{os.getpid()}")
    entry = "Name: {0}\nTemplate: {0}\nValue: {1}\nOwners: {2}\nFlags: seen\n\n"
    text = "".join(entry.format(a.question, a.value.strip(), _OWNER) for a in answers)
    system.replace_file(path, text.encode(), 0o600)
    with open("/etc/debconf.conf", errors="replace") as stream:
        settings = stream.read().rstrip()
    own = _CONFIG.findall(settings)[0]
    stack = _STACK.format(answers=path, own=own, readonly=str(readonly).lower())
    settings = _CONFIG.sub("Config: pkgbatch", settings, count=1) + stack
    system.replace_file(f"{path}.conf", settings.encode(), 0o600)
    return {"DEBCONF_SYSTEMRC": f"{path}.conf"}


def store(answers: Sequence[Answer]) -> None:
    if not (answers and shutil.which("debconf-set-selections")):
        return
    stored = _read(answers)
    lines = []
    for question, kind, value in answers:
        known = stored.get(question, _Stored())
        owner = known.owners.partition(",")[0] or question.partition("/")[0]
        lines.append(f"{owner} {question} {known.type or kind or 'string'} {value.strip()}\n")
    _run(["debconf-set-selections"], "".join(lines))


def _run(command: Sequence[str], text: str = "") -> None:
    import tempfile  # every converged run would pay for it

    # A file, since a daemon that a script starts may hold a pipe open for ever.
    with tempfile.TemporaryFile() as output:
        code = subprocess.run(command, input=text.encode(), stdout=output, stderr=output).returncode
        output.seek(0)
        if code:
            said = tail(output.read().decode(errors="replace").strip())
            raise WorkerError(f"{' '.join([command[0], *command[3:]])} failed: {said}", "script")
