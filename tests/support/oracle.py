"""Judges a run of package states by what the native command does on the same host.

A difference must be one of `DEPARTURES`, and the native command's own result must show it.
"""

import re
from functools import partial

from tests.support.judge import Judge, Unexplained, credited
from tests.support.universe import GROUP, Item, is_newer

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
    "Several providers",
    "Unreadable repositories",
    "Fixes that need more",
    "Fixes left out",
    "Partial upgrades",
    "Excluded packages",
)
"""These are rows of docs/departures.md."""

_REASONS_FOR_HARM = {
    "Undeclared removals": {"would_remove"},
    "Holds": {"held"},
    "Earlier states": {"conflict"},
    "Success means installed": {"not_found", "excluded", "unsolvable", "would_remove", "held"},
}
_CORRECTIONS = 4


class Oracle(Judge):
    def __init__(self, command, report, ours, *, one_at_a_time=False):
        super().__init__(command, report, ours)
        self._results = dict(zip(self._case.items, report["states"]))
        self._one_at_a_time = one_at_a_time
        self._readings = {}
        """Maps an item to what one would type in its place, or to None if one would omit it."""

    def verdict(self):
        """Returns `same`, `both refuse` or a departure, or raises `Unexplained`."""
        self._expect(len(self._report["states"]) == len(self._case.items), "a result is missing")
        self._check_report(self._before)
        for item, result in self._results.items():
            self._check_credit(item, result)
            self._check_evidence(item, result)
        done = [item for item in self._case.items if self._was_carried_out(item)]
        harms = self._harms(done, self._ours)
        self._expect(not harms, f"pkgbatch broke a promise: {harms}")
        verdicts = [self._judge_success(done)]
        for item, result in self._results.items():
            if result["status"] == "failed":
                verdicts.append(self._judge_failure(item, result, done))
        return max(verdicts, key=["same", "both refuse", *DEPARTURES].index)

    def _install(self, items, versions=None, **options):
        typed = list(filter(None, (self._readings.get(item, item) for item in items)))
        return self._command.install(typed, versions, one_at_a_time=self._one_at_a_time, **options)

    def _was_carried_out(self, item):
        result = self._results[item]
        return result["status"] != "failed" or bool(
            self._failed_afterwards(item) and credited(result)
        )

    def _failed_afterwards(self, item):
        """Returns the departure, if `latest` did what it could and then failed with good cause."""
        outage, result = self._case.outage, self._results[item]
        if item.ensure != "latest":
            return None
        if result["reason"] == "repository" and outage.fails_refresh and not outage.fails_installs:
            return "Unreadable repositories"
        if result["reason"] == "unsolvable" and "security fix" in result["comment"]:
            _, left_out = self._fixes_left_out(self._answering(item, self._ours))
            return "Fixes left out" if left_out else None
        return None

    def _check_credit(self, item, result):
        if not self._was_carried_out(item):
            self._expect(not credited(result), f"{item} failed, and has changes")
            return
        own = {*self._answering(item, self._before), *self._answering(item, self._ours)}
        own.update(self._universe.stand_ins(item, self._ours.installed))
        names = set(map(self._universe.name_of, own))
        strangers = {key for key in result["changes"] if self._universe.name_of(key) not in names}
        self._expect(not strangers, f"{item} does not stand for {strangers}")
        marked = self._before.automatic - self._ours.automatic
        touched = own & {*marked, *self._ours.changes_since(self._before)}
        has_cause = credited(result) or touched
        self._expect(result["status"] != "changed" or has_cause, f"{item} changed nothing")

    def _check_evidence(self, item, result):
        outage = self._case.outage
        if result["status"] == "failed":
            return
        unsure = item.ensure == "latest" and outage.fails_refresh
        self._expect(not unsure, f"{item} succeeded, though a source was not refreshed")
        if item.ensure == "latest" and "from_repo" not in self._case.options:
            left_out, _ = self._fixes_left_out([item.name])
            self._expect(not left_out, f"{item} succeeded without the fix for {left_out}")
        if any(new - old for _, old, new in credited(result)):
            self._expect(not outage.fails_installs, f"{item} was installed without a source")
            warned = self._report["warnings"] or not outage.fails_refresh
            self._expect(warned, "nothing warns of the source")

    def _judge_success(self, items):
        native = self._install(items)
        if native.ok and native.after.installed == self._ours.installed:
            self._compare_marks(native)
            return "same"
        harms = native.ok and self._harms(items, native.after)
        if harms and self._matches_when_told(items, set().union(*harms.values())):
            return next(iter(harms))
        unread = [item for item in items if item not in self._readings]
        for item in unread:
            if reading := self._other_reading(item, native):
                departure, self._readings[item] = reading
                self._judge_success(items)
                return departure
        if idle := list(filter(self._is_idle, unread)):
            self._readings.update(dict.fromkeys(idle))
            self._judge_success(items)
            return "Satisfied states"
        # A satisfied state marks its package as wanted first, and apt 3's solver heeds marks.
        satisfied = {key for item in items for key in self._answering(item, self._before)}
        marked = satisfied & (self._before.automatic - self._ours.automatic)
        if marked and self._universe.apt:
            heeding = self._install(items, wanted=marked)
            if heeding.ok and heeding.after.installed == self._ours.installed:
                self._compare_marks(heeding)
                return "Satisfied states"
        if marked and self._matches_when_told(items, marked):
            return "Satisfied states"
        in_another_order = self._matches_in_another_load_order(partial(self._install, items))
        self._expect(in_another_order, "another outcome", native)
        return "Load order"

    def _matches_when_told(self, items, keys):
        """The command is told what must become of these packages, and of any that it then harms."""
        versions = {}
        for _ in range(_CORRECTIONS):
            versions |= {key: self._ours.installed.get(key, "") for key in sorted(keys)}
            native = self._install(items, versions)
            if not native.ok:
                break
            if native.after.installed == self._ours.installed:
                self._compare_marks(native, apart_from=versions)
                return True
            if not (keys := set().union(*self._harms(items, native.after).values())):
                break
        return False

    def _other_reading(self, item, native):
        """Returns a departure, and the item that would get the same from the command."""
        ours, before = self._ours.installed, self._before.installed
        if item.name == "api" and "Version '5' for 'api' was not found" in native.log:
            key = self._answering(item, self._ours)[0]
            return "Provided versions", Item(key, "installed", "=", ours[key])
        if f"Package '{item.name}' has no installation candidate" in native.log:
            return "Several providers", None
        if item.ensure != "latest":
            return None
        name = item.name.removesuffix(".i686")
        if name != item.name and name in before and name in ours:
            return "Both architectures", item._replace(name=name)
        replaced = re.search(r"(\S+) has replaced", self._results[item]["comment"])
        if replaced and replaced[1] in self._results[item]["changes"]:
            return "Replaced names", item._replace(name=replaced[1])
        return None

    def _is_idle(self, item):
        """Alone, the command leaves the item's packages too. If it fails, we must give a note."""
        result, before = self._results[item], self._before.installed
        if credited(result) or not self._universe.needs_the_command(item, before):
            return False
        alone = self._install([item])
        after = alone.after.installed
        if item.name == GROUP:  # `installed` upgrades no member.
            return alone.ok and after.keys() & self._universe.group.keys() <= before.keys()
        noted = re.search("exclude|has replaced|is not from|version lock", result["comment"])
        noted = noted or "is already the newest version" in alone.log
        own = {*self._answering(item, self._before), *self._answering(item, alone.after)}
        if not (alone.ok or noted) and self._universe.apt:
            noted = all(self._command.policies[key].candidate == before.get(key) for key in own)
        return all(before.get(key) == after.get(key) for key in own) and (alone.ok or noted)

    def _judge_failure(self, item, result, done):
        reason = result["reason"]
        if item in done:
            return self._failed_afterwards(item)
        if reason == "repository" and self._case.outage.fails_installs and not item.removes:
            needed = self._universe.needs_the_command(item, self._before.installed)
            # Only the sources can tell that a name is virtual, or has no native package.
            unsure = item.name not in self._before.installed
            self._expect(needed or unsure, f"{item} needed no source")
            return "Unreadable repositories"
        if reason == "repository" and self._case.outage.fails_installs:
            native = self._install([*filter(lambda other: other.removes, done), item])
            own = {key for other in (*done, item) for key in self._answering(other, self._before)}
            others = native.after.changes_since(self._before).keys() - own
            self._expect(others and self._universe.apt, f"{item} needed no source", native)
            return "Unreadable repositories"
        # A `latest` that failed afterwards still has its package, and others must leave it there.
        rivals = filter(self._failed_afterwards, self._case.items if reason == "conflict" else ())
        involved = {*done, *rivals, item}
        items = [other for other in self._case.items if other in involved]
        native = self._install(items)
        causes = self._causes(item, result, items, native)
        if departure := self._failed_afterwards(item):
            nothing_left = causes or native.after.installed == self._ours.installed
            self._expect(nothing_left or self._is_idle(item), f"{item} did too little", native)
            return departure
        self._expect(causes, f"only pkgbatch refuses {item}", native)
        verdicts = [verdict for verdict, reasons in causes.items() if reason in reasons]
        self._expect(verdicts, f"{item} has the wrong reason for {causes}", native)
        return verdicts[0]

    def _causes(self, item, result, items, native):
        """Returns each ground for failing the item, with the reasons that go with that ground."""
        if not native.ok:
            return {"both refuse": self._reasons_for(native)}
        causes = {harm: _REASONS_FOR_HARM[harm] for harm in self._harms(items, native.after)}
        if causes and len(items) > 1:  # It may take both states to do the harm.
            causes = {harm: {*reasons, "conflict"} for harm, reasons in causes.items()}
        if any(self._loses_a_provider(other, native.after) for other in items):
            causes["Earlier states"] = {"conflict"}
        # dnf may pass over a name, or answer a range with a package that provides the name.
        lacking = self._universe.needs_the_command(item, native.after.installed)
        if f"No match for argument: {item.name}" in native.log or (item.operator and lacking):
            causes.setdefault(
                "Success means installed", _REASONS_FOR_HARM["Success means installed"]
            )
        if "Success means installed" in causes and self._case.outage.kind in ("dead", "stale"):
            causes["Unreadable repositories"] = {"repository"}
        own = self._answering(item, native.after)
        if self._case.held & {*own, *map(self._universe.name_of, own)}:
            causes["Holds"] = {"held"}
        if "negative pin" in result["comment"] and self._case.has("Priority: -1"):
            causes["Negative pins"] = {"excluded"}
        if "left behind" in result["comment"] and self._splits_architectures(native.after):
            causes["Both architectures"] = {"would_remove"}
        return causes

    def _splits_architectures(self, after):
        names = map(self._universe.name_of, after.changes_since(self._before))
        return any(len({build.arch for build in self._universe.builds(n)}) > 1 for n in names)

    def _compare_marks(self, native, apart_from=()):
        """Our marks are the command's, except that whatever a state names is marked as wanted."""
        automatic = self._ours.automatic
        results = self._results.items()
        wanted = [item for item, result in results if not (result["reason"] or item.removes)]
        # A state that finds its package, but cannot vouch for it, marks it too.
        unsure = [item for item, result in results if result["reason"] == "repository"]
        tried = [*wanted, *unsure, *filter(self._failed_afterwards, self._case.items)]
        named = {key for item in tried for key in self._answering(item, self._ours)}
        patterns = (item for item in tried if "*" in item.name)  # Heirs answer for their names.
        named.update(*(self._universe.stand_ins(item, self._ours.installed) for item in patterns))
        difference = (native.after.automatic ^ automatic).difference(apart_from)
        self._expect(difference <= named - automatic, "other marks", native.after, self._ours)
        unmarked = automatic.intersection(item.name for item in wanted)
        self._expect(not unmarked, f"{unmarked} is not marked as wanted")

    def _harms(self, items, after):
        """Returns each promise that this outcome would break, with the packages that break it."""
        removals = [item for item in items if item.removes]
        declared = [key for item in removals for key in self._answering(item, self._before)]
        found = {
            "Undeclared removals": self._undeclared_removals(after, declared),
            "Holds": self._broken_holds(after),
        }
        harms = {promise: keys for promise, keys in found.items() if keys}
        for item in items:
            had, has = (set(self._answering(item, host)) for host in (self._before, after))
            if not self._is_met(item, after):
                promise = "Earlier states" if self._is_met(item, self._before) else None
                keys = had | has | set(self._answering(item, self._ours))
                harms.setdefault(promise or "Success means installed", set()).update(keys)
            elif item.ensure == "latest" and (older := self._downgraded(had, after)):
                harms.setdefault("Earlier states", set()).update(older)
            elif self._loses_a_provider(item, after):
                gone = had.difference(after.installed, declared)
                if gone and not self._results[item]["changes"]:
                    harms.setdefault("Earlier states", set()).update(gone)
        return harms

    def _downgraded(self, keys, after):
        """A `latest` that is true already keeps its version."""
        before, ours = self._before.installed, self._ours.installed
        stayed = (key for key in keys if ours.get(key) == before[key] and "," not in before[key])
        return {
            key for key in stayed if is_newer(before[key], after.installed.get(key, before[key]))
        }

    def _loses_a_provider(self, item, after):
        """A state that is true already keeps every package that answers to its name."""
        if item.removes or item.ensure == "latest" or item.name == GROUP:
            return False
        return not set(self._answering(item, self._before)) <= set(self._answering(item, after))

    def _is_met(self, item, host):
        if not item.removes and self._is_name_and_version(item, host):
            return True
        if item.name != GROUP:
            return bool(self._answering(item, host)) != item.removes
        kinds = ["mandatory", "optional" if self._case.has("group_package_types") else "default"]
        due = (name for name, kind in self._universe.group.items() if kind in kinds)
        lacking = {name for name in due if not self._answering(Item(name), host)}
        # dnf passes over the members that the host's settings hide.
        return not lacking or lacking.isdisjoint(key for key, _ in self._command.offered)

    def _is_name_and_version(self, item, host):
        """That is how dnf reads `app-1.0` while no package of that name is in sight."""
        name, _, version = item.name.rpartition("-")
        return (
            not self._universe.apt
            and host.installed.get(name, "").startswith(f"{version}-")
            and all(key != item.name for key, _ in self._command.offered)
        )

    def _answering(self, item, host):
        return self._universe.answering(item, host.installed)


def check_as_nobody(dry_run, report):
    """A user who cannot read a source must get root's answer, or be told that there is none."""

    def answers(report):
        return [(state["status"] == "failed", credited(state)) for state in report["states"]]

    told = any(state["reason"] == "repository" for state in dry_run["states"])
    if not told and answers(dry_run) != answers(report):
        raise Unexplained(f"nobody gets {dry_run['states']}\nroot gets {report['states']}")
