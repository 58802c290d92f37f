"""This module stores answers before a transaction, and notes afterwards what became of them."""

from contextlib import contextmanager
from typing import Collection, ContextManager, Iterator, Sequence

from pkgbatch.protocol.records import Answer
from pkgbatch.workers.apt.database.dpkg import DpkgDatabase
from pkgbatch.workers.apt.debconf import client, judging, notes, traces
from pkgbatch.workers.apt.debconf.client import Debconf
from pkgbatch.workers.apt.debconf.control_files import HostPackages
from pkgbatch.workers.apt.debconf.conversation import put
from pkgbatch.workers.apt.debconf.questions import Question
from pkgbatch.workers.runtime.unfinished import Promise


class Preseeding:
    """Looks after the answers for the `moving` packages of one transaction."""

    def __init__(
        self, answers: Sequence[Answer], packages: HostPackages, moving: Collection[str]
    ) -> None:
        asked = judging.look_up(answers, packages, list(moving))
        # The other answers are for packages that this transaction does not configure.
        self._questions = [q for q in asked if any(owner.key in moving for owner in q.owners)]
        if not client.is_installed():
            self._questions = []

    def store(self) -> None:
        """Puts the answers into debconf's database, with notes that a later run can trust."""
        if not self._questions:
            return
        with Debconf(save=True) as debconf:
            for question in self._questions:
                put(debconf, [question])
                if _is_new(question):
                    notes.end_change(debconf, question.name)
                    if question.is_secret:  # A kill may come after a script has wiped it.
                        notes.write_hashed(debconf, question.name, notes.TAKEN, question.answer, "")
                elif not judging.was_given(question):
                    # An upgrade may pass over a changed answer, so its effect is still to be shown.
                    notes.begin_change(debconf, question.name, question.value)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Goes around whatever configures the packages, and then notes which answers they took."""
        with client.reading_literally({q.name: q.answer for q in self._questions}):
            yield
        taken = [q for q in self._questions if _is_new(q) or judging.was_given(q)]
        if taken and client.is_installed():
            with Debconf(save=True) as debconf:
                for question in taken:
                    _note_if_used_up(debconf, question)
                    if _is_new(question):
                        traces.remember(debconf, question)

    def withdraw(self) -> None:
        """Takes back the answers of packages that did not get installed."""
        database = DpkgDatabase()
        orphans = [q for q in self._questions if not any(database[o.key].present for o in q.owners)]
        if not orphans:
            return
        with Debconf(save=True) as debconf:
            for question in orphans:
                debconf.command(f"RESET {question.name}")
                if question.stored and question.value != question.stored.default:
                    put(debconf, [question._replace(answer=question.value)])
                notes.erase(debconf, question.name, notes.TAKEN)
                notes.end_change(debconf, question.name)


def _is_new(question: Question) -> bool:
    """Says whether no package on this host has been configured with another answer."""
    if not any(owner.version for owner in question.owners):
        return True
    brought = any(owner.is_incoming and owner.template(question.name) for owner in question.owners)
    return brought and not (question.stored and question.stored.is_real)


def _note_if_used_up(debconf: Debconf, question: Question) -> None:
    """Notes an answer as taken if a script has since wiped, reset or unregistered it."""
    stored = debconf.show(question.name)
    if not stored:
        put(debconf, [question._replace(answer="")])
    elif question.is_answered_by(stored.value) or stored.value not in ("", stored.default):
        return
    left = stored.value if stored else ""
    notes.write_hashed(debconf, question.name, notes.TAKEN, question.answer, left)


def answers_in_force(promise: Promise) -> ContextManager[None]:
    """Keeps the answers of a killed transaction in force while the next run finishes it."""
    answers = promise.scripts.answers
    packages = HostPackages({})
    for package in packages.named(promise.new):
        package.version = ""  # It had none when the transaction began.
    # A script that was cut short may have wiped the password that it is about to read again.
    Preseeding(answers, packages, set(promise.new).intersection(packages.database.broken())).store()
    return Preseeding(answers, packages, promise.moving).in_force()
