"""Judges a run of pkgbatch by what the native command does on the same host.

A difference must be one of `DEPARTURES`, and the native command's own result must show it.
"""

import re
import shlex
from itertools import permutations
from typing import NamedTuple

from tests.support.twin import Snapshot
from tests.support.universe import REPOSITORIES, Item

DEPARTURES = (
    "Undeclared removals",
    "Holds",
    "Earlier states",
    "Success means installed",
    "Negative pins",
    "Satisfied states",
    "Both architectures",
    "Provided versions",
    "Load order",
    "Replaced names",
)
"""Rows of docs/departures.md."""

_CHATTER = re.compile(
    r"\W*($|Reading|Building|Get:|Selecting|Preparing|Unpacking|Setting|Need|After|Running|Verif"
    r"|\w+ +: |\d+/\d+|Total|Last meta|Transaction|Downloading|Updating and|Repositories loaded)"
)


class Native(NamedTuple):
    ok: bool
    after: Snapshot
    erased: bool
    """Whether it removed a package that it was not asked to, other than by replacing it."""
    log: str


class Unexplained(AssertionError):
    pass


class Oracle:
    def __init__(self, twin, before, case, *, one_at_a_time=False):
        self._twin, self._universe, self._before, self._case = twin, twin.universe, before, case
        self._one_at_a_time = one_at_a_time

    def judge(self, report, ours):
        """`same`, `both refuse`, or a departure."""
        results = list(zip(self._case.items, report["states"]))
        succeeded = [item for item, result in results if result["status"] != "failed"]
        self._expect(not report["errors"], "the run had errors", report)
        self._expect(self._harm(succeeded, ours) is None, "pkgbatch broke a promise", report, ours)
        verdicts = [self._judge_success(succeeded, ours, results, report)]
        for item, result in results:
            if result["status"] == "failed":
                beside = [
                    other for other in self._case.items if other in succeeded or other == item
                ]
                verdicts.append(
                    self._judge_failure(item, result, self._native(beside), beside, report)
                )
        return max(verdicts, key=["same", "both refuse", *DEPARTURES].index)

    def _judge_success(self, items, ours, results, report):
        native = self._native(items)
        if native.ok and native.after.installed == ours.installed:
            self._compare_marks(native, ours, report)
            return "same"
        # The solver was steered away from what we would have refused.
        if native.ok and (harm := self._harm(items, native.after, native.erased)):
            return harm
        if not native.ok and "Held packages were changed" in native.log:
            return "Holds"
        for item, result in results:
            if item in items and (reading := self._other_reading(item, result, ours, native)):
                departure, meant = reading
                others = [meant if other == item else other for other in items]
                self._judge_success(others, ours, results, report)
                return departure
        idle = [item for item, result in results if item in items and self._is_idle(item, result)]
        if idle:
            self._judge_success([item for item in items if item not in idle], ours, results, report)
            return "Satisfied states"
        if self._twin.provider == "dnf5" and self._case.needs_metadata:
            for order in permutations(sorted(REPOSITORIES)):
                if self._native(items, order).after.installed == ours.installed:
                    return "Load order"
        return self._expect(False, "another outcome", report, ours, native)

    def _other_reading(self, item, result, ours, native):
        """A departure, and the item that one would write to get the same from the command."""
        if item.name == "api" and "Version '5' for 'api' was not found" in native.log:
            key = self._answering(item, ours)[0]
            return "Provided versions", Item(key, "installed", "=", ours.installed[key])
        if item.ensure != "latest":
            return None
        name, heir = (
            item.name.removesuffix(".i686"),
            re.search(r"(\S+) has replaced", result["comment"]),
        )
        if name != item.name and name in self._before.installed.keys() & ours.installed.keys():
            return "Both architectures", item._replace(name=name)
        return (
            ("Replaced names", item._replace(name=heir[1])) if heir and result["changes"] else None
        )

    def _is_idle(self, item, result):
        """Alone, the command leaves its packages too. If that is an error, we give a note."""
        if result["status"] != "unchanged" or not self._needs_the_command(item, self._before):
            return False
        alone = self._native([item])
        noted = re.search("exclude|has replaced|is not from|version lock", result["comment"])
        noted = noted or "is already the newest version" in alone.log
        before, after = self._before.installed, alone.after.installed
        if item.name == "@kit":  # `installed` upgrades no member
            return alone.ok and after.keys() & self._universe.group.keys() <= before.keys()
        own = {*self._answering(item, self._before), *self._answering(item, alone.after)}
        return all(before.get(key) == after.get(key) for key in own) and (alone.ok or noted)

    def _judge_failure(self, item, result, native, items, report):
        if not native.ok:
            return "both refuse"
        if harm := self._harm(items, native.after, native.erased):
            return harm
        passed_over = f"No match for argument: {item.name}" in native.log
        if passed_over or (
            item.operator and not self._universe.answering(item, native.after.installed)
        ):
            return "Success means installed"
        reason, comment = result["reason"], result["comment"]
        settings = "\n".join(self._case.settings)
        if reason == "held" and any(name in comment for name in self._twin.held(self._case)):
            return "Holds"
        if reason == "conflict" and self._loses_a_provider(items, native.after):
            return "Earlier states"
        if reason == "excluded" and "negative pin" in comment and "Priority: -1" in settings:
            return "Negative pins"
        if reason == "would_remove" and "left behind" in comment:
            return "Both architectures"
        return self._expect(False, f"only pkgbatch refuses {item}", report, native)

    def _loses_a_provider(self, items, after):
        """A state is credited with all that answers to its name, and none of that may go."""
        kept = (item for item in items if not item.removes and item.name != "@kit")
        return any({*self._answering(i, self._before)} - {*self._answering(i, after)} for i in kept)

    def _compare_marks(self, native, ours, report):
        """Ours are the command's, except that whatever a state names is marked as wanted."""
        items = [i for i, s in zip(self._case.items, report["states"]) if s["status"] != "failed"]
        named = {key for item in items if not item.removes for key in self._answering(item, ours)}
        difference = native.after.automatic ^ ours.automatic
        self._expect(difference <= named - ours.automatic, "other marks", report, ours, native)
        own = {item.name for item in items if not item.removes}
        self._expect(not own & ours.automatic, "not marked as wanted", report, ours)

    def _harm(self, items, after, erased=False):
        """The promise that this outcome would break, if any."""
        before = self._before.installed
        moved = {key for key, version in before.items() if after.installed.get(key) != version}
        declared = {
            key for item in items if item.removes for key in self._answering(item, self._before)
        }
        gone = before.keys() - after.installed.keys() - declared
        if gone and (erased or self._universe.apt) and not self._case.options["allow_remove"]:
            return "Undeclared removals"
        if any(self._is_held(key, after) for key in moved):
            return "Holds"
        for item in items:
            if not self._is_met(item, after):
                return (
                    "Earlier states"
                    if self._is_met(item, self._before)
                    else "Success means installed"
                )
        return None

    def _is_held(self, key, after):
        if self._universe.name_of(key) not in self._twin.held(self._case):
            return False
        # dnf itself keeps a package inside its lock, but lets it be removed.
        return (
            key in self._twin.held(self._case) if self._universe.apt else key not in after.installed
        )

    def _answering(self, item, host):
        if item.name.startswith("/"):
            build = self._twin.build_at(item.name)
            key = build.name + self._universe.foreign * (build.arch == "foreign")
            return [key] if build.version in host.installed.get(key, "").split(",") else []
        return self._universe.answering(item, host.installed) or self._stand_ins(item, host)

    def _stand_ins(self, item, host):
        """Packages that obsolete the name, or provide one whose own package is out of reach."""
        name = self._universe.name_of(item.name)
        return [
            key
            for key, versions in ({} if item.removes else host.installed).items()
            for build in self._universe.builds(self._universe.name_of(key))
            if build.version in versions.split(",")
            and any(
                Item(relation.split(" ")[0]).name == name
                or (name == "lib*" and relation.startswith("lib"))
                for relation in (build.obsoletes, build.provides)
            )
        ]

    def _is_met(self, item, host):
        return item.name == "@kit" or bool(self._answering(item, host)) != item.removes

    def _needs_the_command(self, item, host):
        """`installed` upgrades nothing, so nobody would write a package that is there."""
        if item.ensure == "latest" or item.name == "@kit":
            return True
        if item.name.startswith("/"):
            return not self._answering(item, host)
        return bool(self._universe.answering(item, host.installed)) == item.removes

    def _native(self, items, load_order=()):
        twin, host = self._twin, self._before
        run = self._apt if self._universe.apt else self._dnf
        twin.reset(self._case)
        if self._case.cold and self._universe.apt:
            twin.sh(twin.manager.command("refresh"))
        self._repository_ids = twin.load_in_order(load_order) if load_order else {}
        todo = [item for item in items if self._needs_the_command(item, host)]
        native = Native(True, host, False, "")
        for part in [[item] for item in todo] if self._one_at_a_time else [todo]:
            if native.ok and (
                part := [i for i in part if self._needs_the_command(i, native.after)]
            ):
                ok, erased, log = run(part, native.after)
                native = Native(ok, twin.snapshot(), native.erased or erased, native.log + log)
        return native

    def _apt(self, items, host):
        options = self._case.options
        words = ["--allow-downgrades"]
        if "recommends" in options:
            words.append(f"-oAPT::Install-Recommends={options['recommends']}")
        if "from_repo" in options:
            words.append(f"--target-release={options['from_repo']}")
        for item in items:
            keys = self._answering(item, host)
            words += [f"{key}-" for key in keys] if item.removes else [item.typed]
        ok, log = self._run(self._twin.manager.command("install", shlex.join(words)))
        return ok, False, log

    def _dnf(self, items, host):
        ok, log = self._run(self._dnf_command(items, host))
        if not ok and self._case.options["allow_remove"] and not items[0].removes:
            ok, more = self._run(self._dnf_command(items, host, "--allowerasing"))
            erased = host.installed.keys() - self._twin.snapshot().installed.keys()
            return ok and bool(erased), True, log + more
        return ok, items[0].removes, log

    def _dnf_command(self, items, host, *flags):
        options, dnf = self._case.options, self._twin.provider
        flags = ["-y", "--setopt=clean_requirements_on_remove=0", *flags]
        if "recommends" in options:
            flags.append(f"--setopt=install_weak_deps={options['recommends']}")
        if repo := self._repository_ids.get(options.get("from_repo"), options.get("from_repo")):
            flags.append(f"--setopt={repo}.enabled=1")
        by_verb = {}
        for item in sorted(
            items, key=lambda item: item.name[0] != "/"
        ):  # `dnf shell` wants files first
            installed = item.ensure == "latest" and self._universe.answering(item, host.installed)
            verb = "remove" if item.removes else "upgrade" if installed else "install"
            separator = {"=": "-", "": ""}.get(item.operator, f" {item.operator} ")
            by_verb.setdefault(verb, []).append(f"{item.name}{separator}{item.version}")
        if dnf == "dnf5":
            flags += [f"--from-repo={repo}"] if repo else []
            if len(by_verb) == 1:
                return shlex.join([dnf, *by_verb, *flags, *by_verb[verb]])
            actions = (
                word for verb, specs in by_verb.items() for word in (f"--action={verb}", *specs)
            )
            return shlex.join([dnf, "do", *flags, *actions])
        lines = [[verb, *specs] for verb, specs in by_verb.items()]
        if repo:  # this command takes no files
            files = [spec for spec in by_verb.get("install", ()) if spec[0] == "/"]
            named = ([word for word in line if word not in files] for line in lines)
            lines = [["install", *files]] if files else []
            lines += [["repository-packages", repo, *line] for line in named if len(line) > 1]
        if len(lines) == 1:
            return shlex.join([dnf, *flags, *lines[0]])
        # `dnf shell` exits with 0 whatever happens.
        script = shlex.quote("\n".join([*map(shlex.join, lines), "run"]))
        failure = "Error|No match|Problem:|Unable to find|not installed"
        return (
            f"echo {script} > /tmp/shell; {shlex.join([dnf, *flags])} shell /tmp/shell 2>&1"
            f" | tee /tmp/log; ! grep -qE '^({failure})' /tmp/log"
        )

    def _run(self, command):
        done = self._twin.run(command)
        lines = (line for line in (done.out + done.err).splitlines() if not _CHATTER.match(line))
        return done.code == 0, "\n".join([f"$ {command}", *lines, ""])

    def _expect(self, condition, what, report, *hosts):
        if not condition:
            lines = [what, *self._case, f"before: {self._before}"]
            lines += [f"{s['status']} ({s['reason']}): {s['comment']}" for s in report["states"]]
            for host in hosts:
                lines += (
                    [f"native: {host.after}", host.log]
                    if isinstance(host, Native)
                    else [f"ours: {host}"]
                )
            raise Unexplained("\n".join(map(str, lines + report["errors"])))
