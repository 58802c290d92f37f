"""This module says whether answers fit their questions, and whether the host has them already."""

import os
import re
from typing import Dict, Iterator, List, Optional, Sequence, Set, Tuple

from pkgbatch.protocol.records import Answer, Judgement, Standing
from pkgbatch.workers.apt.debconf import client, config_files, notes, questions, traces
from pkgbatch.workers.apt.debconf.client import Debconf, StoredQuestion
from pkgbatch.workers.apt.debconf.control_files import DebPackage, HostPackages
from pkgbatch.workers.apt.debconf.conversation import ScriptFailed
from pkgbatch.workers.apt.debconf.probing import probe_config
from pkgbatch.workers.apt.debconf.questions import Question
from pkgbatch.workers.replies import WorkerError, refused, standing


def look_up(
    answers: Sequence[Answer], packages: HostPackages, own: Sequence[str]
) -> List[Question]:
    """Finds the question for each answer. `own` has the keys of the state's packages."""
    stored: Dict[str, Optional[StoredQuestion]] = {}
    if client.is_installed():
        with Debconf() as debconf:
            stored = {answer.question: debconf.show(answer.question) for answer in answers}
    return [questions.find(a, stored.get(a.question), packages, own) for a in answers]


def judge(
    answers: Sequence[Answer], archives: Dict[str, str], own: Sequence[str], dry_run: bool
) -> Judgement:
    """Changes nothing. An answer for an incoming package is `unmet` if it fits its question."""
    packages = HostPackages(archives)
    asked = look_up(answers, packages, own)
    return judgement(asked, standings_of(asked, packages, dry_run))


def judgement(asked: Sequence[Question], standings: Dict[str, Standing]) -> Judgement:
    found = [standings[question.name] for question in asked if question.name in standings]
    return Judgement(found, [question.name for question in asked if question.is_secret])


def standings_of(
    asked: Sequence[Question], packages: HostPackages, dry_run: bool
) -> Dict[str, Standing]:
    """Maps each question to its standing. If any answer is wrong, the others are left out."""
    wrong = {name: cause for name, cause in _mistakes(asked, packages) if cause.reason}
    if wrong:
        return wrong
    standings = {}
    installed = [q for q in asked if q.owners and not any(o.is_incoming for o in q.owners)]
    lacking, unseen = _compare(installed)
    for question in asked:
        keys = [package.key for package in question.owners]
        if not keys:
            standings[question.name] = Standing("unsure")
        else:
            met = question in installed and question.name not in lacking
            standings[question.name] = standing(met, keys)
    due = [question for question in asked if standings[question.name].verdict == "unmet"]
    wrong = dict(_wrong_open_choices(due, asked, packages, dry_run))
    for question in due:
        if question in installed and notes.matches(
            question.stored, notes.REFUSED, *refusal_facts(question, asked)
        ):
            standings[question.name] = not_taken(question, "its scripts were given it before")
        elif dry_run and question not in installed and _needs_script(question):
            note = f"the answer to {question.name} can be checked only in a real run"
            standings[question.name] = standings[question.name]._replace(note=note)
    if unseen and not due:
        note = f"only debconf's stored value was compared for {', '.join(unseen)}"
        standings[unseen[0]] = standings[unseen[0]]._replace(note=note)
    return wrong or standings


def _needs_script(question: Question) -> bool:
    return question.is_presumed or questions.has_open_choices(question)


def _mistakes(asked: Sequence[Question], packages: HostPackages) -> Iterator[Tuple[str, Standing]]:
    """Yields a standing for each question that can be checked. Its reason says what is wrong."""
    for question in asked:
        name, stored = question.name, question.stored
        configured = all(owner.version and not owner.is_incoming for owner in question.owners)
        unregistered = question.is_presumed and configured and bool(stored)
        if question.is_secret and os.geteuid() and configured and (question.owners or stored):
            yield name, refused("error", f"only root can check the password {name}")
        elif unregistered or not question.owners:
            if not packages.unread:
                yield name, Standing("unknown", reason=questions.unknown(name, packages))
        else:
            keys = [package.key for package in question.owners]
            yield name, refused("error", questions.objection(question))._replace(packages=keys)


def by_owner(asked: Sequence[Question]) -> Dict[DebPackage, List[Question]]:
    grouped: Dict[DebPackage, List[Question]] = {}
    for question in asked:
        for package in question.owners:
            grouped.setdefault(package, []).append(question)
    return grouped


def was_given(question: Question) -> bool:
    """Says whether debconf's database shows that the package got this answer."""
    return not question.is_being_changed and was_given_last(question)


def was_given_last(question: Question) -> bool:
    """Says whether the package had this answer before any change that is still under way."""
    if notes.matches(question.stored, notes.TAKEN, question.answer, question.value):
        return True
    return question.is_answered_by(question.value)


def _compare(asked: Sequence[Question]) -> Tuple[Set[str], List[str]]:
    """Returns the answers that the host lacks, and those that only debconf vouches for.

    The host's files have the last word, if a config script reads them back or they show a trace.
    """
    given = [question for question in asked if was_given(question)]
    lacking = {question.name for question in asked if question not in given}
    contradicted = set()
    confirmed = set()
    for package, own in by_owner(asked).items():
        try:
            left = read_back(package, given)
        except ScriptFailed:
            if lacking.isdisjoint(question.name for question in own):
                raise
            continue  # The script may be failing over the very answer that is to be changed.
        for question in own:
            if question.name not in left or question.is_being_changed:
                continue
            if question.is_answered_by(left[question.name]):
                confirmed.add(question.name)
            else:
                contradicted.add(question.name)
    unread = {q.name: traces.follow(q) for q in given if q.name not in confirmed | contradicted}
    contradicted.update(name for name, trace in unread.items() if trace.loss)
    unseen = [name for name, trace in unread.items() if not trace.is_kept]
    return (lacking - confirmed) | contradicted, unseen


def read_back(package: DebPackage, given: Sequence[Question]) -> Dict[str, str]:
    """Returns the values that the config script arrives at, when debconf has these answers."""
    usual = probe_config(package, given)
    wiped = {question.name for question in given if question.is_secret}
    values = {name: value for name, value in usual.values.items() if value or name not in wiped}
    for question in given:  # An answer that the script merely left alone says nothing of the host.
        if question.name not in usual.written and values.get(question.name) == question.answer:
            del values[question.name]

    # Some scripts, such as postfix's, look at a file only for a question that was never answered.
    unread = [q for q in given if q.kind == "string" and q.name not in usual.written]
    consulted = config_files.read(config_files.consulted_by(package)) if unread else {}
    if consulted and re.search("seen|isdefault", package.text("config")):
        seen = {**dict.fromkeys(package.templates, True), **{q.name: False for q in unread}}
        proposed = probe_config(package, given, seen=seen).values
        for question in unread:
            # The script may also make a value up, so it counts only if a file has it instead.
            value = proposed.get(question.name, "")
            sources = config_files.paths_holding(value, consulted, consulted)
            agreeing = config_files.paths_holding(question.answer, consulted, sources)
            if set(sources) != set(agreeing) or (sources and question.is_answered_by(value)):
                values[question.name] = value
    return values


def _wrong_open_choices(
    due: Sequence[Question], asked: Sequence[Question], packages: HostPackages, dry_run: bool
) -> Iterator[Tuple[str, Standing]]:
    """Yields answers that are not among the choices which a config script fills in."""
    answered = [question for question in asked if question.owners]
    for package, own in by_owner(list(filter(questions.has_open_choices, due))).items():
        if not client.is_installed() or (package.is_incoming and dry_run):
            continue  # A dry run executes nothing of a package that is not installed.
        try:
            offers = probe_config(package, answered, due, companions=packages.incoming).variables
        except WorkerError:
            if not package.is_incoming:
                raise
            continue  # It may need a dependency. The answer is judged again after the transaction.
        for question in own:
            cause = questions.objection(question, offers.get(question.name))
            if cause and question.template.type == "multiselect":
                # debconf replaces a select's unknown value, but passes a list on as it is.
                unlisted = config_files.data_file_lines(package)
                cause = questions.objection(question, offers.get(question.name), unlisted)
            if cause:
                yield question.name, refused("error", cause)._replace(packages=[package.key])


def refusal_facts(question: Question, asked: Sequence[Question]) -> List[str]:
    """Returns what a refusal rests on. While that stays the same, another try is of no use."""
    answers = sorted(f"{other.name}={other.answer}" for other in asked if not other.is_secret)
    return [question.answer, *answers, config_files.fingerprint(question.owners)]


def not_taken(question: Question, evidence: str) -> Standing:
    """Returns the standing of an answer that the package's scripts did not put into effect."""
    keys = [package.key for package in question.owners]
    for path in (path for package in question.owners for path in config_files.kept_by_ucf(package)):
        evidence += f"; ucf does not replace {path}, since it was edited"
    message = (
        f"{', '.join(keys)} keeps its own value, and the answer to {question.name} does not take "
        f"effect: {evidence}; change it by the package's own means, and take it out of the plan"
    )
    return refused("unsupported", message)._replace(packages=keys)
