"""Judges an upgrade by `apt-get upgrade`, by `dnf upgrade`, or by unattended-upgrades."""

from tests.support.judge import Judge, credited
from tests.support.universe import is_newer


class UpgradeOracle(Judge):
    def verdict(self):
        """Returns `same`, `both refuse` or a departure, or raises `Unexplained`."""
        self._check_report(self._before)
        self._check_promises()
        outage = self._case.outage
        security = self._case.options["upgrade"] == "security"
        if outage.fails_installs:
            self._expect_refusal({"repository"})
            return "Unreadable repositories"
        if security and not self._case.has_security_source:
            self._expect_refusal({"unsupported", *["repository"] * (outage.kind == "dead")})
            return "Fixes left out"
        if not self._universe.apt:
            verdict = self._compare_with_dnf()
        elif security:
            verdict = self._compare_with_unattended_upgrades()
        else:
            verdict = self._compare_with_apt_get()
        if verdict == "both refuse":
            return verdict
        return self._judge_status() or verdict

    def _judge_status(self):
        """After it has done what it can, an upgrade fails for a source or a fix that it lacks."""
        reason = self._result["reason"]
        must, may = self._fixes_left_out(self._ours.installed)
        if self._case.outage.fails_refresh:
            self._expect(reason == "repository", "a source was not refreshed")
            return "Unreadable repositories"
        if reason is None:
            self._expect(not must, f"it succeeded without the fix for {must}")
            return None
        self._expect(reason == "unsolvable" and may, "it failed without cause")
        unnamed = {key for key in must if key not in self._result["comment"]}
        self._expect(not unnamed, f"it does not name {unnamed}")
        return "Fixes left out"

    @property
    def _result(self):
        (result,) = self._report["states"]
        return result

    def _check_promises(self):
        before, ours = self._before, self._ours
        self._expect(not self._broken_holds(ours), "a held package moved")
        moved = ours.changes_since(before)
        self._expect(not any(map(self._command.is_excluded, moved)), "an excluded package moved")
        self._expect(not self._undeclared_removals(ours), "a package was removed")
        self._expect(self._result["status"] != "changed" or moved, "it changed nothing")
        stayed = before.installed.keys() & ours.installed.keys()
        # apt hands the mark of a package that has become transitional on to its dependencies.
        builds = (b for key in moved for b in self._universe.installed_builds(key, ours.installed))
        transitional = any(build.fields.get("Section") == "oldlibs" for build in builds)
        # On rpm, an heir is wanted if the package that it has replaced was.
        replaced = before.installed.keys() - ours.installed.keys() - before.automatic
        heirs = {
            heir
            for key in replaced
            for heir in self._universe.obsoleters(key, before.installed, ours.installed)
        }
        remarked = (ours.automatic ^ before.automatic) & stayed - (heirs - ours.automatic)
        self._expect(transitional or not remarked, "marks changed", ours)

    def _expect_refusal(self, reasons):
        self._expect(self._result["reason"] in reasons, f"the reason is not {reasons}")
        self._expect(not credited(self._result), "it was refused, and has changes")

    def _is_ours(self, native):
        return native.ok and native.after.installed == self._ours.installed

    def _downgraded(self, native):
        moves = native.after.changes_since(self._before).items()
        plain = ((key, old, new) for key, (old, new) in moves if "," not in old + new)
        return {key for key, old, new in plain if old and new and is_newer(old, new)}

    def _compare_with_apt_get(self):
        native = self._command.upgrade()
        if self._is_ours(native):
            return "same"
        if not native.ok:
            self._expect_refusal(self._reasons_for(native))
            return "both refuse"
        # A pin above 1000 makes apt-get downgrade a package, which an upgrade state leaves alone.
        if keep := sorted(self._downgraded(native) - self._ours.changes_since(self._before).keys()):
            native = self._command.upgrade(keep=keep)
        self._expect(self._is_ours(native), "another outcome", native)
        return "Partial upgrades"

    def _compare_with_unattended_upgrades(self):
        """It takes nothing from another archive, and it overrides the priorities of the others."""
        native = self._command.unattended_upgrade()
        pending = dict(self._universe.fixes(self._before.installed))
        moves = self._ours.changes_since(self._before)
        taken = {key: new for key, (_, new) in moves.items() if key in pending and new}
        for key, fix in pending.items():
            self._check_fix(key, fix, taken, native)
        if self._is_ours(native):
            return "same"
        by_name = self._command.install_fixes(taken)
        self._expect(self._is_ours(by_name), "the fixes do not explain it", native, by_name)
        return "Fixes that need more"

    def _check_fix(self, key, fix, taken, unattended):
        now, theirs = (host.installed.get(key) for host in (self._ours, unattended.after))
        if not now or (now == theirs == fix) or self._spares(key, fix):
            return
        candidate, priorities = self._command.policies[key]
        hidden = not candidate or is_newer(fix, candidate) or priorities[fix] < 0
        if key in taken:
            allowed = candidate and not is_newer(now, candidate) and priorities[now] >= 0
            self._expect(allowed, f"the host's pins do not allow {key} {now}")
        if now == fix or hidden or (key in taken and priorities[now] > priorities[fix]):
            return
        # Of two fixes that rule each other out, either may be the one that is taken.
        left_by_them = taken.keys() - unattended.after.changes_since(self._before).keys()
        traded = key not in taken and left_by_them
        self._expect(theirs != fix or traded, f"unattended-upgrades takes {key} {fix}", unattended)
        native = self._command.install_fixes({**taken, key: fix})
        self._expect(not native.ok, f"apt-get can install {key} {fix}", native)

    def _compare_with_dnf(self):
        native = self._command.upgrade()
        if self._is_ours(native):
            return "same"
        excludes = self._case.options.get("exclude")
        if excludes and self._is_ours(self._command.upgrade(sees_installed=True)):
            return "Excluded packages"
        if not native.ok or self._downgraded(native):
            keep = [key for key, versions in self._before.installed.items() if "," not in versions]
            ways = (self._command.upgrade(best=best, keep=keep) for best in (True, False))
            self._expect(any(map(self._is_ours, ways)), "another outcome", native)
            return "Partial upgrades"
        in_another_order = self._matches_in_another_load_order(self._command.upgrade)
        self._expect(in_another_order, "another outcome", native)
        return "Load order"
