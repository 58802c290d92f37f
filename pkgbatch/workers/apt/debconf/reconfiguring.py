"""This module gives changed answers to installed packages, and checks that they took effect."""

import re
from contextlib import suppress
from typing import Dict, List, Sequence, Set

from pkgbatch.protocol.records import Answer, Judgement
from pkgbatch.workers.apt.debconf import client, config_files, conversation, judging, notes, traces
from pkgbatch.workers.apt.debconf.client import Debconf
from pkgbatch.workers.apt.debconf.control_files import DebPackage, HostPackages
from pkgbatch.workers.apt.debconf.conversation import Conversation, ScriptFailed, put
from pkgbatch.workers.apt.debconf.probing import probe_config
from pkgbatch.workers.apt.debconf.questions import Question
from pkgbatch.workers.replies import WorkerError, standing
from pkgbatch.workers.runtime import system

_LATER_SCRIPTS = ("preinst", "prerm", "postrm")


def reconfigure(answers: Sequence[Answer], own: Sequence[str]) -> Judgement:
    """Gives the answers that the host lacks. One without effect is not stored as given."""
    packages = HostPackages({})
    asked = judging.look_up(answers, packages, own)
    standings = judging.standings_of(asked, packages, dry_run=False)
    if any(found.reason and found.code != "unsupported" for found in standings.values()):
        return judging.judgement(asked, standings)
    due = [question for question in asked if standings[question.name].verdict == "unmet"]
    if due:
        if not client.is_installed():
            raise WorkerError("the answers cannot be given, since debconf is not installed")
        with client.reading_literally({question.name: question.answer for question in asked}):
            doubts = _Reconfiguration(asked, due).make()
        for question in asked:
            if question.name in doubts:
                standings[question.name] = judging.not_taken(question, doubts[question.name])
            elif question in due:
                standings[question.name] = standing(True, [owner.key for owner in question.owners])
    return judging.judgement(asked, standings)


class _Reconfiguration:
    """Runs the scripts of the packages that own the `due` questions, and weighs the result."""

    def __init__(self, asked: Sequence[Question], due: Sequence[Question]) -> None:
        self._asked, self._due = asked, due
        self._packages = list(judging.by_owner(due))
        # The scripts need the unchanged answers too, and may have wiped a password among them.
        self._given = [q for q in asked if any(owner in self._packages for owner in q.owners)]
        self._conversation = Conversation(due)
        self._read_back: Set[str] = set()
        """The config scripts set these questions from the host's files."""

    def make(self) -> Dict[str, str]:
        """Returns the evidence against each answer that did not take effect."""
        modes = {package: self._mode(package) for package in self._packages}
        before = config_files.snapshot(self._packages)
        with Debconf(save=True) as debconf:
            for package in self._packages:
                conversation.load_templates(debconf, package, package.path("templates"))
            put(debconf, self._given)
            for question in self._due:
                notes.begin_change(debconf, question.name, question.value)
        try:
            for package in self._packages:
                self._configure(package, modes[package])
            doubts = self._doubts(before)
        except WorkerError:
            # The change stays open, since a script may have written something before it failed.
            with Debconf(save=True) as debconf:
                put(debconf, [question._replace(answer=question.value) for question in self._given])
            raise
        self._conclude(doubts)
        return doubts

    def _mode(self, package: DebPackage) -> str:
        """Chooses between running the scripts as dpkg-reconfigure does, and as a reinstall does.

        For some packages, such as slapd, dpkg-reconfigure means starting again with no data.
        It is used only for one that reads its settings back, and then asks nothing extra.
        """
        usual = probe_config(package, self._given, self._due)
        self._read_back |= usual.written
        if usual.written:
            anew = probe_config(package, self._given, self._due, ("reconfigure", package.version))
            if set(anew.asked) <= set(usual.asked) and anew.written <= usual.written:
                return "reconfigure"
        return "configure"

    def _configure(self, package: DebPackage, mode: str) -> None:
        """Runs the package's scripts in the order of a reinstall, and then any triggers."""
        try:
            self._run(package, mode, "prerm", "upgrade")
            self._run(package, mode, "preinst", "upgrade")
            self._run(package, mode, "config", mode)
            self._run(package, mode, "postinst", "configure")
        except ScriptFailed:
            with suppress(ScriptFailed):  # This starts a service that prerm has stopped.
                self._run(package, "configure", "postinst", "abort-upgrade")
            raise
        try:
            conversation.run_alone(["dpkg", "--triggers-only", "--pending"])
        except ScriptFailed as error:
            raise ScriptFailed(f"a trigger that {package.key} set off failed: {error}") from None

    def _run(self, package: DebPackage, mode: str, script: str, action: str) -> None:
        """Runs one script, if the package has it, and answers it if it talks to debconf."""
        if not package.text(script):
            return
        command = [package.path(script), action, package.version]
        architecture = system.output_of(["dpkg-query", "-Wf", "${Architecture}", package.owner])
        variables = dict(
            conversation.variables_for(package, script, mode), DPKG_MAINTSCRIPT_ARCH=architecture
        )
        try:
            with system.environment(variables):
                if script != "config" and "confmodule" not in package.text(script).lower():
                    conversation.run_alone(command)
                    return
                with Debconf(save=True) as debconf:
                    self._conversation.run(debconf, package, command)
                    if script == "config":  # The script may have overwritten the answers.
                        put(debconf, self._given)
        except ScriptFailed as error:
            raise ScriptFailed(f"the {script} script of {package.key} failed: {error}") from None

    def _doubts(self, before: config_files.FileStates) -> Dict[str, str]:
        """Maps each question to the evidence, if any, that its answer did not take effect."""
        after = config_files.snapshot(self._packages)
        changed = config_files.changed(before, after)
        doubts = {}
        for package in self._packages:
            left = judging.read_back(package, self._given)
            for question in judging.by_owner(self._given)[package]:
                value = left.get(question.name, question.answer)
                if not question.is_answered_by(value):
                    found = "another value" if question.is_secret else repr(value)
                    doubts[question.name] = f"its config script still finds {found} on this host"
                elif question.name not in left:
                    loss = traces.follow(question).loss
                    if loss:
                        doubts[question.name] = loss
        for question in self._due:
            doubt = doubts.get(question.name) or self._doubt(question, after, sorted(changed))
            if doubt:
                doubts[question.name] = doubt
        return doubts

    def _doubt(self, question: Question, after: config_files.FileStates, changed: List[str]) -> str:
        """Weighs what the scripts and the files show, for an answer that nothing contradicts."""
        if question.name not in self._conversation.read:
            is_restored = question.is_being_changed and judging.was_given_last(question)
            if is_restored or self._is_for_later(question):
                return ""
            return (
                "its scripts did not read it, so it may count only at the first installation, "
                "or only beside a certain answer to another question"
            )
        settings = sorted(set().union(*map(config_files.settings_of, question.owners)))
        is_text = question.template.type in ("string", "password")
        if config_files.paths_holding(
            question.answer, after, changed + settings if is_text else changed
        ):
            return ""
        # A script may read an answer every time, and use it only for a file that is not there yet.
        stale = config_files.paths_holding(question.value, after, set(settings).difference(changed))
        if question.is_answered_by(question.value):
            stale = []
        may_be_anothers = len(self._due) > 1 and question.name not in self._read_back
        if stale and (is_text or not changed or may_be_anothers):
            return f"{stale[0]} still has the earlier answer"
        # After a transaction that had the answer, a second run of the scripts has nothing to do.
        if changed or question.is_being_changed or self._is_for_later(question):
            return ""
        return "its scripts read it, and change no file"

    def _is_for_later(self, question: Question) -> bool:
        """Says whether only a later upgrade or removal uses the answer, so storing it will do."""
        name = question.name
        if name not in self._conversation.asked:
            for package in question.owners:
                if name in probe_config(package, self._given, arguments=("configure", "")).asked:
                    return False
        for package in question.owners:
            if any(_has_command(package.text(script), "get", name) for script in _LATER_SCRIPTS):
                return True
            # A postinst may ask it itself for certain upgrades, as libc6's does. Or the upgrade
            # that has just had the answer was the one to need it.
            postinst = package.text("postinst")
            if "--compare-versions" in postinst and _has_command(postinst, "get", name):
                is_asked = _has_command(postinst, r"input\W+\w+", name)
                if is_asked or question.is_being_changed:
                    return True
        last_word = name.rpartition("/")[2]
        for package in question.owners:
            if not package.template(name) or package.mentions(last_word, ["postinst"]):
                return False
        return name not in self._conversation.read or self._decides_nothing_yet(question)

    def _decides_nothing_yet(self, question: Question) -> bool:
        """Says whether the config script asks it at every upgrade, and has no use for it today.

        The script of ca-certificates needs its answer only when an upgrade brings new certificates.
        """
        name = question.name
        others = [other for other in self._given if other.name != name]
        for package in question.owners:
            new = probe_config(package, [*others, question])
            old = probe_config(package, [*others, question._replace(answer=question.value)])
            if name not in new.asked or name not in new.read or name in new.written:
                return False
            if {**new.values, name: ""} != {**old.values, name: ""}:
                return False
        return True

    def _conclude(self, doubts: Dict[str, str]) -> None:
        """Puts back the earlier value for each doubted answer, and notes how each one went."""
        with Debconf(save=True) as debconf:
            for question in self._given:
                name, stored = question.name, debconf.show(question.name)
                left = stored.value if stored else ""
                if name in doubts:
                    left = question.value
                elif question not in self._due and not question.is_answered_by(question.value):
                    left = question.value  # A password that was wiped is wiped again.
                put(debconf, [question._replace(answer=left)])
                notes.end_change(debconf, name)
                if name in doubts:
                    notes.write_hashed(
                        debconf, name, notes.REFUSED, *judging.refusal_facts(question, self._asked)
                    )
                elif not question.is_answered_by(left):
                    notes.write_hashed(debconf, name, notes.TAKEN, question.answer, left)
                if name not in doubts and question in self._due:
                    traces.remember(debconf, question)


def _has_command(script: str, command: str, name: str) -> bool:
    """Says whether the script's code has this debconf command for the question."""
    pattern = rf"""(?m)^[^#\n]*{command}[\s("',]+{re.escape(name)}(?![\w./+-])"""
    return bool(re.search(pattern, script))
