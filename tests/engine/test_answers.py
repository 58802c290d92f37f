"""Answers are vetted before a transaction, and must have taken effect after it."""

import pytest

from tests.support.memory_sources import AskingProvider
from tests.support.plans import reasons, state, statuses


def coloured(name, colour, **options):
    return state(name, debconf={f"{name}/colour": colour}, **options)


@pytest.fixture
def colours():
    return {}


@pytest.fixture
def provider(machine, colours):
    return AskingProvider(machine, colours, stubborn=["charlie"])


def test_a_wrong_answer_fails_its_own_state_before_the_transaction(apply, machine, colours):
    report = apply(coloured("alpha", "redd"), coloured("bravo", "red"))
    assert (reasons(report), machine.commits) == ({"alpha": "error"}, [["bravo"]])
    assert colours == {"bravo": "red"}


def test_a_changed_answer_is_given_once_and_not_in_a_dry_run(apply, machine, colours):
    apply(coloured("alpha", "red"))
    predicted = apply(coloured("alpha", "blue"), dry_run=True).state("alpha")
    assert (predicted.reconfigured, colours) == (["alpha"], {"alpha": "red"})
    runs = [statuses(apply(coloured("alpha", "blue"))) for _ in range(2)]
    assert (runs, colours) == ([["changed"], ["unchanged"]], {"alpha": "blue"})


def test_an_answer_that_does_not_take_effect_fails_and_sets_no_hold(apply, machine):
    apply(coloured("charlie", "red"))
    result = apply(coloured("charlie", "blue", hold=True)).state("charlie")
    assert (result.reason, result.reconfigured, machine.held) == ("unsupported", [], set())


def test_a_failed_state_names_the_answers_that_did_take_effect(apply, colours):
    def both(colour):
        answers = {"alpha/colour": colour, "charlie/colour": colour}
        return state("both", "alpha", "charlie", debconf=answers)

    apply(both("red"))
    report = apply(both("blue"))
    (result,) = report.states
    assert (report.changed, result.reconfigured) == (True, ["alpha"])
    assert result.comment.endswith("did take effect: alpha/colour")
    assert colours == {"alpha": "blue", "charlie": "red"}
