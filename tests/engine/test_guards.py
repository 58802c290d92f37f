"""No surprises: nothing undeclared goes, no hold is overridden, and no state is undone."""

import pytest

from pkgbatch import PlanError
from tests.support.plans import pin, reasons, state


def test_an_undeclared_removal_is_refused(apply, machine):
    machine.have("mail-a")
    report = apply(state("mail-b"), state("alpha"))
    assert (reasons(report), machine.commits) == ({"mail-b": "would_remove"}, [["alpha"]])


@pytest.mark.parametrize(
    "states",
    [[state("mail-b", allow_remove=True)], [state("mail-b"), state("mail-a", ensure="removed")]],
)
def test_a_declared_or_allowed_removal_goes_ahead(apply, machine, states):
    machine.have("mail-a")
    assert (apply(*states).ok, machine.commits) == (True, [["mail-a", "mail-b"]])


def test_allow_remove_does_not_cover_a_neighbour(apply, machine):
    machine.have("mail-a")
    report = apply(state("alpha", allow_remove=True), state("mail-b"))
    assert reasons(report) == {"mail-b": "would_remove"}


@pytest.mark.parametrize("guilty", [state("s", "usurper"), state("s", "vital", ensure="removed")])
def test_an_essential_package_never_goes(apply, machine, guilty):
    machine.have("vital")
    assert reasons(apply({**guilty, "allow_remove": True})) == {"s": "would_remove"}


@pytest.mark.parametrize("guilty", [state("s", "needs-new"), state("s", "lib", ensure="latest")])
def test_a_held_package_does_not_move(apply, machine, guilty):
    machine.have("lib=1").held.add("lib")
    assert (reasons(apply(guilty)), machine.commits) == ({"s": "held"}, [])


def test_the_solver_is_steered_round_a_package_that_a_state_wants_gone(apply, machine):
    assert apply(state("left", ensure="removed"), state("either")).ok
    assert set(machine.installed) == {"either", "right"}


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (state("a", "mail-a"), state("b", "mail-b", allow_remove=True)),
        (state("a", pin("lib", "1")), state("b", "needs-new")),
        (state("a", "lib", ensure="latest"), state("b", "needs-old")),
        (state("a", "li*", ensure="removed"), state("b", "app")),
    ],
)
def test_a_later_state_does_not_undo_an_earlier_one_in_passing(apply, earlier, later):
    report = apply(earlier, {**later, "require": ["a"]})
    assert reasons(report) == {"b": "conflict"}
    assert "undo the state 'a'" in report.state("b").comment


def test_a_state_that_names_the_package_and_follows_may_undo(apply, machine):
    assert apply(state("a", "alpha"), state("b", "alpha", ensure="removed", require=["a"])).ok
    assert (machine.commits, machine.installed) == ([["alpha"], ["alpha"]], {})


def test_a_later_batch_is_not_enough_without_a_requisite(apply, machine):
    machine.have("mail-a")
    report = apply(
        state("mta"), state("alpha"), state("mail-a", ensure="removed", require=["alpha"])
    )
    assert reasons(report) == {"mail-a": "conflict"}


def test_ranges_that_only_the_manager_can_compare_are_refused_before_anything_runs(apply, machine):
    with pytest.raises(PlanError, match="no requisite orders the two"):
        apply(state("alpha"), state("a", pin("lib", ">=3")), state("b", pin("lib", "<2")))
    assert machine.commits == []


@pytest.mark.parametrize("key", [{"env": {"A": "b"}}, {"mark": "auto"}, {"allow_excluded": True}])
def test_a_provider_is_not_sent_a_key_that_it_would_pass_over(apply, key):
    report = apply(state("alpha", **key), state("bravo"), {"id": "patch", "upgrade": "all"})
    assert reasons(report) == {"alpha": "unsupported", "patch": "unsupported"}
