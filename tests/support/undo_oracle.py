"""Judges an undo: the host is as it was, or else the native command cannot go back either."""

from tests.support.judge import Judge


class UndoOracle(Judge):
    def verdict(self, after_run):
        """Returns `as before`, `both refuse` or a departure, or raises `Unexplained`."""
        self._check_report(after_run)
        (result,) = self._report["states"]
        if result["status"] != "failed":
            self._expect(self._ours == self._before, "the host is not as before", self._ours)
            return "as before"
        self._expect(self._ours == after_run, "it refused, and changed the host", after_run)
        self._expect(after_run.installed != self._before.installed, "no package had to move")
        native = self._command.go_back(after_run)
        if not native.ok:
            verdict, reasons = "both refuse", self._reasons_for(native)
        elif native.after.installed != self._before.installed:
            verdict, reasons = "both refuse", {"conflict", "would_remove", "unsolvable"}
        else:
            pinned = "negative pin" in result["comment"] and self._case.has("Priority: -1")
            self._expect(pinned, "only pkgbatch refuses", after_run, native)
            verdict, reasons = "Negative pins", {"excluded"}
        self._expect(result["reason"] in reasons, f"the reason is not {reasons}", after_run, native)
        return verdict
