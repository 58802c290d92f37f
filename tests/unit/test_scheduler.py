import subprocess
import sys
from itertools import combinations
from random import Random

import pytest

from containers.images import ROOT
from pkgbatch import Batch, Check, Plan, RunStep, Scheduler, Withheld
from pkgbatch.plan.states.base import REQUISITES
from tests.support.optimum import batches_of, by_options, fewest, random_plan
from tests.support.plans import state, step


def graphs(kinds=("require",), size=9):
    """Yields 300 random plans, each with its `Random`. Hypothesis is far slower at this."""
    for chance in map(Random, range(300)):
        states = []
        for number in range(chance.randint(1, size)):
            earlier = [s["id"] for s in states]
            chosen = chance.choices(kinds, k=chance.randrange(4) if earlier else 0)
            requisites = {kind: chance.choices(earlier, k=chance.randint(1, 3)) for kind in chosen}
            states.append(chance.choice([state, state, step])(f"s{number}", **requisites))
        chance.shuffle(states)
        yield states, chance


def allowed(written, outcomes):
    """The rules of docs/plans.md, said a second way."""

    def test(kind):
        results = [outcomes[target] for target in written[kind]]
        if kind.startswith("onchanges"):
            return any(ok and changed for ok, changed in results)
        quantifier = all if kind in ("require", "watch", "onfail_all") else any
        return quantifier(ok != kind.startswith("onfail") for ok, _ in results)

    return all(test(kind) for kind in REQUISITES if written.get(kind))


def test_no_requisite_is_ever_violated():
    for states, chance in graphs(REQUISITES, size=12):
        check_requisites(states, chance)


def check_requisites(states, chance):
    written, outcomes = {s["id"]: s for s in states}, {}
    scheduler = Scheduler(Plan(states=states))
    for work in scheduler:
        offered = [work.state] if isinstance(work, (Withheld, RunStep)) else work.states
        # `allowed` raises KeyError if a requisite has not finished, or is in this very batch.
        assert all(allowed(written[s.id], outcomes) != isinstance(work, Withheld) for s in offered)
        for item in offered:
            assert item.id not in outcomes
            if isinstance(work, Withheld):
                outcomes[item.id] = (work.status == "skipped", False)
            elif not isinstance(work, Check) or chance.random() < 0.3:
                ok, changed = outcomes[item.id] = (chance.random() < 0.7, chance.random() < 0.5)
                scheduler.finish(item.id, ok=ok, changed=changed)
    assert outcomes.keys() == written.keys()


def any_subset(ready):
    return [batch for size in range(1, len(ready) + 1) for batch in combinations(ready, size)]


def test_one_set_of_options_needs_exactly_the_optimum():
    for states, chance in graphs():
        plan = Plan(states=states)
        satisfied = {s["id"] for s in states if chance.random() < 0.3}
        assert len(batches_of(plan, satisfied)) == fewest(plan, any_subset, satisfied), states


def test_states_that_run_alone_cost_no_more_than_they_must():
    def choices(ready):
        return [
            batch for batch in any_subset(ready) if len(batch) == 1 or all(s.batch for s in batch)
        ]

    for drawn, chance in graphs():
        states = [{**s, "batch": chance.random() < 0.5} if "packages" in s else s for s in drawn]
        plan = Plan(states=states)
        assert len(batches_of(plan)) == fewest(plan, choices), states


def test_several_sets_of_options_reach_the_optimum_on_small_graphs():
    plans = [random_plan(seed, size=14, option_sets=3) for seed in range(200)]
    assert [len(batches_of(plan)) for plan in plans] == [fewest(plan, by_options) for plan in plans]


def test_the_lookahead_waits_for_a_group_that_will_grow():
    states = [state("a1"), state("a2"), state("b", from_repo="b"), state("a3", require=["b"])]
    assert batches_of(Plan(states=states)) == [["b"], ["a1", "a2", "a3"]]


def test_a_removal_joins_any_batch():
    states = [state("old", ensure="removed"), state("new", recommends=False)]
    assert batches_of(Plan(states=states)) == [["old", "new"]]


def test_the_schedule_does_not_depend_on_hash_order():
    program = "from tests.support.optimum import *; print(batches_of(random_plan(1, 200, 4)))"
    schedules = {
        subprocess.check_output(
            [sys.executable, "-c", program], cwd=ROOT, env={"PYTHONHASHSEED": seed}
        )
        for seed in "1234"
    }
    assert len(schedules) == 1


def test_a_chain_ten_thousand_deep():
    states = [
        state(f"p{n}", require=[f"p{n - 1}"] * (n > 0), recommends=n % 2 == 0)
        for n in range(10_000)
    ]
    assert len(batches_of(Plan(states=[*states, state("odd", from_repo="other")]))) == 10_001


def test_an_engine_hears_which_watched_states_changed():
    scheduler = Scheduler(Plan(states=[step("a"), step("b", watch_in="c"), step("c", watch=["a"])]))
    for work in scheduler:
        scheduler.finish(work.state.id, ok=True, changed=work.state.id == "b")
    assert scheduler.watched_changes("c") == ("b",)


def test_a_changed_copy_of_a_plan_is_scheduled_as_changed():
    plan = Plan(states=[state("a"), step("s"), state("b")])
    assert batches_of(plan) == [["a", "b"]]
    assert batches_of(plan.model_copy(update={"order": "declared"})) == [["a"], ["b"]]
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


def test_misuse_is_refused():
    scheduler = Scheduler(Plan(states=[state("a")]))
    with pytest.raises(ValueError, match="not running"):
        scheduler.finish("a", ok=True, changed=True)
    assert [type(next(scheduler)), type(next(scheduler))] == [Check, Batch]
    with pytest.raises(RuntimeError, match="finish the state 'a'"):
        next(scheduler)
