"""A state that `when` rules out has no effect on the run, but for its place in the order."""

import pytest

import pkgbatch
from pkgbatch import Plan, PlanError, Session
from tests.support.memory_locks import LockingProvider
from tests.support.memory_upgrades import UpgradingProvider
from tests.support.plans import pin, state, statuses, step

NEVER = {"arch": "z80"}


def test_it_is_skipped_and_those_that_require_it_run(apply, machine):
    report = apply(
        state("alpha", when=NEVER),
        step("boom", "false", when=NEVER, env={"A": {"from_env": "NOT_SET_ANYWHERE"}}),
        state("bravo", require=["alpha", "boom"]),
        state("charlie", onchanges=["alpha"]),
    )
    assert statuses(report) == ["skipped", "skipped", "changed", "skipped"]
    assert report.state("alpha").comment.startswith("when: arch is ")
    assert (report.ok, machine.commits) == (True, [["bravo"]])


def test_it_passes_on_a_failure(apply):
    states = (
        state("bad"),
        state("alpha", when=NEVER, require="bad"),
        state("bravo", require="alpha"),
    )
    assert statuses(apply(*states)) == ["failed", "blocked", "blocked"]


def test_it_contradicts_nothing_and_pins_nothing(apply, machine):
    machine.have("multi")
    old = state("old", pin("multi", "1"), hold=True, when=NEVER)
    gone = state("gone", "multi", ensure="removed", when=NEVER)
    apply(old, gone, {"id": "patch", "upgrade": "all"}, provider=UpgradingProvider(machine))
    assert machine.versions == {"multi": "3"}


def test_a_skipped_step_parts_no_batches_under_declared_order(machine, provider):
    states = [state("alpha"), step("s", when=NEVER), state("bravo")]
    pkgbatch.apply(Plan(states=states, order="declared"), provider=provider)
    assert machine.commits == [["alpha", "bravo"]]


def test_a_lock_has_the_result_of_variables_and_nothing_of_a_skipped_state(machine):
    plan = {"vars": {"v": 2}, "states": [state("m", "multi=${v}"), state("alpha", when=NEVER)]}
    lock = pkgbatch.lock(plan, provider=LockingProvider(machine))
    assert lock.requests == {"multi 2": ("multi",)}
    assert pkgbatch.apply(plan, provider=LockingProvider(machine), locked=lock).ok
    with pytest.raises(PlanError, match="only the plan has 'multi 3'"):
        pkgbatch.apply({**plan, "vars": {"v": 3}}, provider=LockingProvider(machine), locked=lock)


def test_a_session_skips_it_in_every_call(machine, provider):
    never, always = state("alpha", when=NEVER), state("bravo")
    with Session(provider) as session:
        assert session.check([never])["alpha"].status == "skipped"
        assert session.run(step("boom", "false", when=NEVER)).status == "skipped"
        assert list(session.install_in_order([never, always])) == ["alpha"]
        assert list(session.install_in_order([always, never], admit=len)) == ["bravo"]
        assert [r.status for r in session.install([never, "charlie"]).values()] == [
            "skipped",
            "changed",
        ]
        with pytest.raises(PlanError, match="unknown variable 'role'"):
            session.install(state("alpha", when={"role": "web"}))
    assert machine.versions.keys() == {"bravo", "charlie"}
