"""After a random plan and `undo`, the host is as before, or `undo` refused and changed nothing."""

_UNDO = """
import pkgbatch
result = pkgbatch.undo({run}).model_dump(mode="json")
"""


def test_undo_goes_back_or_changes_nothing(twin, tally):
    def snapshot():
        return twin.snapshot(), twin.manager.held(twin)

    cases = twin.cases(hosts=1, each=6, having=8, most=4, mixed=True)
    for number, (_, case) in enumerate(cases):
        twin.reset(case)
        before, states = snapshot(), case.states()
        if number % 2 and states[0]["ensure"] not in ("removed", "purged"):
            states[0]["hold"] = number % 4 == 1
        report = twin.apply(states)
        if (after := snapshot()) == before:
            tally["the plan changed nothing"] += 1
            continue
        (undone,) = twin.evaluate(_UNDO.format(run=report["run"]))["states"]
        refused = undone["status"] == "failed"
        assert snapshot() == (after if refused else before), (case, states, report, undone)
        tally[f"refused: {undone['reason']}" if refused else "as before"] += 1
