"""tests/data/requisites.json has requisite graphs, with the results that Salt 3008.5 gave."""

import json
from pathlib import Path

import pytest

from pkgbatch import Check, Plan, RunStep, Scheduler, Withheld

CASES = json.loads((Path(__file__).parents[1] / "data" / "requisites.json").read_text())


def play(case, body):
    outcomes = {state["id"]: state["outcome"] for state in case["states"]}
    states = [
        {**{k: v for k, v in state.items() if k != "outcome"}, **body} for state in case["states"]
    ]
    scheduler, results = Scheduler(Plan(states=states)), {}
    for work in scheduler:
        if isinstance(work, Withheld):
            results[work.state.id] = {
                "ran": False,
                "result": work.status == "skipped",
                "changed": False,
            }
            continue
        for state in [work.state] if isinstance(work, RunStep) else work.states:
            outcome = outcomes[state.id]
            if outcome == "unchanged" or not isinstance(work, Check):
                ok, changed = "failed" not in outcome, outcome in ("changed", "failed_changed")
                results[state.id] = {"ran": True, "result": ok, "changed": changed}
                scheduler.finish(state.id, ok=ok, changed=changed)
    return results


@pytest.mark.parametrize("body", [{"run": "true"}, {"packages": ["p"]}], ids=["steps", "packages"])
def test_every_case_agrees_with_salt(body):
    assert len(CASES) == 601
    assert [case["name"] for case in CASES if play(case, body) != case["expected"]] == []
