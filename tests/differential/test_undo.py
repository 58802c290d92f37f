"""After a random plan and `undo`, the host is as before, unless no command could take it back."""

from tests.support.native_command import native_command
from tests.support.undo_oracle import UndoOracle

FLOOR = 3
"""Each seed goes on until this many undos have really moved packages back."""


def plans(twin):
    """The plans take turns: an upgrade, a request, one that holds, and one that releases."""
    for before, cases in twin.hosts(4, having=8):
        for hold in (True, False):
            upgrade = cases.upgrade("all")
            yield before, upgrade, upgrade.states()
            for sets_hold in (True, False, True):
                case = cases.request(most=4, mixed=True)
                states = case.states()
                if sets_hold and not case.items[0].removes:
                    states[0]["hold"] = hold
                yield before, case, states


def test_undo_goes_back_wherever_the_native_command_can(twin, tally):
    for before, case, states in plans(twin):
        with tally.case():
            twin.reset(case)
            holds_before = twin.holds()
            run = twin.apply(case, states)["run"]
            after, holds_after = twin.snapshot(), twin.holds()
            if (after, holds_after) == (before, holds_before):
                tally["the plan changed nothing"] += 1
                continue
            report = twin.undo(run)
            assert twin.holds() == (holds_before if report["ok"] else holds_after), (case, states)
            oracle = UndoOracle(native_command(twin, before, case), report, twin.snapshot())
            verdict = oracle.verdict(after)
            tally[verdict if after.installed != before.installed else "only marks or holds"] += 1
        if tally["as before"] == FLOOR:
            break
    tally.require_no_differences()
    assert tally["as before"] == FLOOR
