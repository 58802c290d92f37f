"""Answers to the questions of package scripts."""

import os
import shutil
import subprocess
from typing import Dict, List, NamedTuple, Sequence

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


def overriding(answers: Sequence[Answer], folder: str) -> Dict[str, str]:
    """An environment in which these answers hold, whatever a script makes of the host's files.

    Stored answers would not do: tzdata, for one, replaces them with what /etc/localtime says.
    """
    path = os.path.join(folder, f"answers-{os.getpid()}")
    entry = "Name: {0}\nTemplate: {0}\nValue: {1}\nOwners: {2}\nFlags: seen\n\n"
    text = "".join(entry.format(a.question, a.value.strip(), _OWNER) for a in answers)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
        stream.write(text.encode())
    return {"DEBCONF_DB_OVERRIDE": f"File{{filename:{path} readonly:true}}"}


def reconfigure(packages: Sequence[str]) -> None:
    for package in packages:
        _run(["dpkg-reconfigure", "--frontend=noninteractive", "--", package])


def store(answers: Sequence[Answer]) -> None:
    if not shutil.which("debconf-set-selections"):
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
