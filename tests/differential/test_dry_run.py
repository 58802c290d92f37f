"""A dry run predicts the real run, also where each batch builds on the one before."""

_PREDICTED = ("status", "reason", "changes", "dependencies", "holds", "transaction")


def predictable(report):
    return [{key: state[key] for key in _PREDICTED} for state in report["states"]]


def test_the_real_run_agrees(twin, tally):
    differences = []
    shape = {"most": 5, "mixed": True, "distinct": False, "outages": 0.15}
    for before, case in twin.requests(hosts=1, each=5, **shape):
        states = case.states()
        for earlier, state in zip(states, states[1:]):
            state["require_any" if earlier is states[0] else "require"] = [earlier["id"]]
        twin.reset(case)
        dry = twin.apply(case, states, dry_run=True)
        assert twin.snapshot() == before
        real = twin.apply(case, states)
        # After a name that only the real run can be sure is unknown, they part by design.
        certain = next((n for n, s in enumerate(dry["states"]) if s["uncertain"]), len(states))
        for state in real["states"][certain : certain + 1]:
            assert state["reason"] in ("not_found", "repository"), (case, dry, real)
        if predictable(dry)[:certain] == predictable(real)[:certain]:
            tally[f"same in {len(real['transactions'])} transactions"] += 1
        else:
            tally["unexplained"] += 1
            pairs = zip(dry["states"], real["states"])
            differences += [
                case,
                before,
                *(s for pair in pairs if pair[0] != pair[1] for s in pair),
            ]
    assert not differences, "\n".join(map(str, differences))
