"""A dry run changes nothing, and says what the real run will do."""

import copy

import pytest

from tests.support.memory import MemoryProvider, PretendingProvider
from tests.support.plans import pin, reasons, state, statuses, step

CHAINS = {
    "shared dependency": [state("app"), state("app2"), state("lib")],
    "again": [state("alpha"), state("again", "alpha"), state("bravo")],
    "install and remove": [state("alpha"), state("gone", "alpha", ensure="removed")],
    "upgrade": [state("old", pin("multi", "1")), state("new", "multi", ensure="latest")],
    "hold": [state("old", pin("lib", "1"), hold=True), state("needs-new")],
    "guard": [state("mail-a"), state("mail-b", allow_remove=True)],
    "unsolvable": [state("alpha"), state("hopeless")],
}


def essentials(report, kind):
    """A provider that cannot pretend solves the batches together, and may give another reason."""
    wording = {"comment"} if kind is PretendingProvider else {"comment", "reason", "advice"}
    return [result.model_dump(exclude=wording) for result in report.states]


@pytest.mark.parametrize("kind", [PretendingProvider, MemoryProvider])
@pytest.mark.parametrize("chain", CHAINS)
def test_each_batch_builds_on_the_one_before(apply, machine, kind, chain):
    first, *rest = CHAINS[chain]
    states = [first, *({**s, "require": [p["id"]]} for p, s in zip(CHAINS[chain], rest))]
    before = copy.deepcopy(machine)
    dry = apply(*states, provider=kind(machine), dry_run=True)
    assert {**vars(machine), "busy": {}} == vars(before)
    assert essentials(dry, kind) == essentials(apply(*states), kind)


def test_a_dry_run_takes_no_lock_and_keeps_its_refresh_to_itself(apply, machine):
    machine.busy["lock"] = 99
    assert apply(state("alpha", hold=True), dry_run=True, refresh="always", lock_timeout=0).ok
    assert (machine.refreshes, machine.held) == (0, set())


def test_a_dry_run_runs_no_command_and_says_what_is_uncertain(apply, tmp_path):
    report = apply(
        state("alpha"),
        step("s", f"touch {tmp_path}/ran"),
        state("bravo", require=["s"]),
        step("gated", require=["alpha"], onlyif="false"),
        dry_run=True,
    )
    assert [result.uncertain for result in report.states] == [False, False, True, True]
    assert statuses(report) == ["changed", "changed", "changed", "unchanged"]
    assert list(tmp_path.iterdir()) == []


def test_only_an_unknown_name_is_excused_by_a_step_that_did_not_run(apply, machine):
    machine.have("mail-a")
    later = [state(name, require=["s"]) for name in ("vendor-agent", "mail-b", "hopeless")]
    report = apply(step("s"), *later, state("typo"), dry_run=True)
    assert reasons(report) == {
        "mail-b": "would_remove",
        "hopeless": "unsolvable",
        "typo": "not_found",
    }
    assert report.state("vendor-agent").uncertain


def test_a_dry_run_says_when_it_had_to_solve_its_batches_together(apply, machine):
    two = [state("alpha"), state("bravo", require=["alpha"])]
    (warning,) = apply(*two, dry_run=True).warnings
    assert "less exact than usual, because the provider memory cannot simulate" in warning
    assert apply(two[0], dry_run=True).warnings == []
    assert apply(*two, provider=PretendingProvider(machine), dry_run=True).warnings == []
