"""What the oracles for requests, upgrades and undos have in common."""

import re
from itertools import permutations

from containers.repositories import SECURITY
from tests.support.native_command import Native
from tests.support.universe import REPOSITORIES, is_newer, versions_in

_NO_SUCH_PACKAGE = re.compile(
    r"Unable to locate package|was not found|Couldn't find any package|no installation candidate"
    r"|is invalid for APT::Default-Release|Can't select"
    r"|No match for|Unable to find a match|No package \S+ available|not available|filtered out"
    r"|matches only (packages )?excluded|available, but not installed|is not installed"
)
_NO_SOLUTION = re.compile(
    r"[Uu]nmet dependencies|Unable to (correct|satisfy)|generated breaks|remove is disabled"
    r"|no installation candidate|for 'api' was not found"
    r"|Could not configure|Couldn't configure|dpkg: error|Problem( \d+)?:|transaction check"
    r"|\(which is newer than"
)


class Unexplained(AssertionError):
    pass


def credited(result):
    """Returns what a state's result says has moved, as (key, old versions, new versions)."""
    changes = [*result["changes"].items(), *result["dependencies"].items()]
    return [(key, versions_in(c["old"]), versions_in(c["new"])) for key, c in changes]


class Judge:
    """`command` runs the native commands, and knows the case and the host as it was before."""

    def __init__(self, command, report, ours):
        self._command, self._report, self._ours = command, report, ours
        self._universe, self._before, self._case = command.universe, command.before, command.case

    def _check_report(self, before):
        """The report must credit each difference in the package database to exactly one state."""
        report, states = self._report, self._report["states"]
        self._expect(not report["errors"], "the run had errors")
        self._expect(report["ok"] == all(s["status"] != "failed" for s in states), "`ok` is wrong")
        for result in states:
            status = result["status"]
            self._expect(status in ("changed", "unchanged", "failed"), "a state did not run")
            self._expect((status == "failed") == bool(result["reason"]), "a reason is out of place")
            self._expect(status != "unchanged" or not credited(result), "`unchanged` has changes")
        reported = sorted((c for result in states for c in credited(result)), key=lambda c: c[0])
        moves = self._ours.changes_since(before).items()
        happened = [(key, versions_in(old), versions_in(new)) for key, (old, new) in moves]
        self._expect(reported == happened, "the reported changes are not the database's")

    def _reasons_for(self, refusal):
        """Returns the reasons that the native command's own words, and the host, bear out."""
        case, reasons = self._case, set()
        if _NO_SUCH_PACKAGE.search(refusal.log):
            reasons.add("not_found")
            if case.outage.kind in ("dead", "stale"):
                reasons.add("repository")
        if _NO_SOLUTION.search(refusal.log):
            reasons |= {"unsolvable", "would_remove"}
            if len(case.items) > 1:
                reasons.add("conflict")
        if reasons and case.held:
            reasons |= {"held"} if self._universe.apt else {"held", "excluded"}
        if reasons and any(setting.excludes for setting in case.settings):
            reasons.add("excluded")
        return reasons

    def _undeclared_removals(self, after, declared=()):
        before = self._before.installed
        gone = before.keys() - after.installed.keys() - set(declared)
        if self._case.options["allow_remove"]:
            return set()
        if self._universe.apt:
            return gone
        # rpm replaces what is obsolete, and takes along what needs an evicted kernel.
        evicted = [
            self._universe.name_of(key)
            for key, (old, new) in after.changes_since(self._before).items()
            if "," in new and versions_in(old) - versions_in(new)
        ]
        # dnf lets an heir replace even a protected package.
        protected = {key for key in gone if self._case.has(f"protected_packages={re.escape(key)} ")}
        return protected | {
            key
            for key in gone
            if not self._universe.obsoleters(key, before, after.installed)
            and not any(self._universe.requires(key, name, before) for name in evicted)
        }

    def _broken_holds(self, after):
        broken = set()
        for key, (old, new) in after.changes_since(self._before).items():
            # A hold on apt is for one architecture, and a lock on rpm is for all of them.
            name = key if self._universe.apt else self._universe.name_of(key)
            holds = [setting for setting in self._case.settings if setting.holds == name]
            incoming = versions_in(new) - versions_in(old)
            ranged = any(hold.below_2 for hold in holds)
            within = ranged and new and all(version.startswith("1.") for version in incoming)
            if holds and old and not within:
                broken.add(key)
        return broken

    def _fixes_left_out(self, keys):
        """Returns the packages whose missing fix must fail the state, and those whose fix may.

        A package that is itself held or excluded is in neither. It is the host's right to prefer
        a vendor's build, or to pin a package by name, but the pin may not be the cause.
        """
        if not self._case.has_security_source:
            return set(), set()
        pending = self._universe.fixes(self._ours.installed)
        newest = {key: fix for key, fix in pending if key in keys and not self._spares(key, fix)}
        must = {key for key, fix in newest.items() if not self._host_prefers_another(key, fix)}
        return must, set(newest)

    def _spares(self, key, version):
        """Returns whether an exclusion or a hold keeps the package from that version."""
        moved = self._ours._replace(installed={**self._ours.installed, key: version})
        return self._command.is_excluded(key) or key in self._broken_holds(moved)

    def _host_prefers_another(self, key, fix):
        universe, name = self._universe, self._universe.name_of(key)
        if not universe.apt:
            builds = universe.installed_builds(key, self._ours.installed)
            vendors = any(build.repo in ("vendor", "backports") for build in builds)
            return vendors or (key, fix) not in self._command.offered
        policy = self._command.policies[key]
        if policy.candidate and not is_newer(fix, policy.candidate):
            return False
        repos = {build.repo for build in universe.builds(name) if build.version == policy.candidate}
        origins = {universe.releases[repo]["Origin"] for repo in (*repos, SECURITY)}
        pinned = self._case.has(f"Package: {re.escape(name)}\\\\n") or policy.priorities[fix] < 0
        return pinned or len(origins) > 1

    def _matches_in_another_load_order(self, run):
        # An unknown name makes pkgbatch refresh before it gives up.
        looked_again = any(state["reason"] == "not_found" for state in self._report["states"])
        if self._command.provider != "dnf5" or not (self._case.needs_metadata or looked_again):
            return False
        orders = permutations(sorted(REPOSITORIES))
        return any(
            run(load_order=order).after.installed == self._ours.installed for order in orders
        )

    def _expect(self, condition, what, *evidence):
        if condition:
            return
        case = self._case
        lines = [what, *case.states(), *(setting.command for setting in case.settings)]
        lines += [f"cold: {case.cold}, {case.outage}", f"before: {self._before}"]
        lines += [f"{s['status']} ({s['reason']}): {s['comment']}" for s in self._report["states"]]
        lines += [*self._report["errors"], f"ours: {self._ours.changes_since(self._before)}"]
        for fact in evidence:
            if isinstance(fact, Native):
                lines += [f"native: {fact.after.changes_since(self._before)}", fact.log]
            else:
                lines.append(fact)
        raise Unexplained("\n".join(map(str, lines)))
