"""This module finds an answer in a package's settings, where no script reads it back."""

import json
import os
import re
from typing import List, NamedTuple, Optional

from pkgbatch.workers.apt.debconf import config_files, notes
from pkgbatch.workers.apt.debconf.client import Debconf, decoded
from pkgbatch.workers.apt.debconf.questions import Question
from pkgbatch.workers.replies import WorkerError


class Trace(NamedTuple):
    """Says what the files show of an answer. If neither field is set, they show nothing."""

    is_kept: bool = False
    loss: str = ""
    """This says where the answer is missing."""


def remember(debconf: Debconf, question: Question) -> None:
    """Notes which files hold an answer that has just been given."""
    if not _is_traceable(question) or not debconf.show(question.name):
        return
    settings = _settings(question)
    paths = config_files.paths_holding(question.answer, settings, settings, alone=True)
    alone = bool(paths)
    if not alone and question.kind == "string":  # A choice is too common a word to look for.
        paths = config_files.paths_holding(question.answer, settings, settings)
    note = json.dumps([question.answer, alone, paths]) if paths else ""
    notes.write_plain(debconf, question.name, notes.HELD, note)


def follow(question: Question) -> Trace:
    """Says whether the package's files under /etc still hold the answer."""
    if not _is_traceable(question):
        return Trace()
    settings = _settings(question)
    return _by_name(question, settings) or _by_note(question, settings)


def _is_traceable(question: Question) -> bool:
    return question.kind in ("string", "select")


def _settings(question: Question) -> config_files.FileStates:
    paths = {path for package in question.owners for path in config_files.settings_of(package)}
    return config_files.read(path for path in paths if path.startswith("/etc/"))


def _by_name(question: Question, settings: config_files.FileStates) -> Optional[Trace]:
    """Looks for the setting by its name, so it also works for a package set up without us."""
    for name in _setting_names(question):
        line = re.compile(rf"""(?m)^{name}[ \t]*=[ \t"']*(.*?)[ \t"']*$""")
        found = {path: line.findall(decoded(file.text)) for path, file in sorted(settings.items())}
        values = {path: assigned[-1] for path, assigned in found.items() if assigned}
        if any(map(question.is_answered_by, values.values())):
            return Trace(is_kept=True)
        if values:
            return Trace(loss=f"{min(values)} has another value for {name}")
    return None


def _setting_names(question: Question) -> List[str]:
    """Finds settings that a postinst sets straight from the answer: `postconf -e "name=$x"`."""
    taking = rf'(?m)^[^#\n]*db_get {re.escape(question.name)}[\s;&]+(\w+)="?\$RET"?$'
    names = []
    for package in question.owners:
        script = package.text("postinst")
        for variable in re.findall(taking, script):
            if len(re.findall(rf"(?<![\w\"]){variable}=", script)) == 1:
                # The variable is set only once.
                names += re.findall(
                    rf'(?m)^(?!\s*(?:#|echo|printf)).* "(\w+)=\${variable}"$', script
                )
    return names


def _by_note(question: Question, settings: config_files.FileStates) -> Trace:
    """Compares the files with the note that `remember` made."""
    note = notes.read_plain(question.stored, notes.HELD)
    answer, alone, before = json.loads(note) if note else (None, False, [])
    if answer != question.answer:
        return Trace()
    if os.geteuid() and any(
        path not in settings and config_files.is_private(path) for path in before
    ):
        raise WorkerError(f"only root can see whether the answer to {question.name} was kept")
    now = config_files.paths_holding(answer, settings, settings, alone)
    if not now:
        return Trace(loss=f"{before[0]} no longer has it")
    # If only some lines have lost it, nothing tells which of them was the setting.
    return Trace(is_kept=len(now) >= len(before))
