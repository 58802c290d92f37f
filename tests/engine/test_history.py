"""The history's bounds, and undoing, against the manager in memory."""

import os

import pytest

import pkgbatch
from pkgbatch.stored import run_files
from pkgbatch.stored.lockfile import this_system
from tests.support.memory import MemoryProvider
from tests.support.plans import state, step


@pytest.fixture
def run(machine):
    def apply(*states, **options):
        plan = pkgbatch.Plan(states=states)
        return pkgbatch.apply(plan, provider=MemoryProvider(machine), **options)

    return apply


def test_only_runs_that_changed_packages_or_failed_are_recorded(run):
    reports = [
        *(run(state("alpha"), dry_run=True), run(state("alpha")), run(state("alpha"))),
        *(run(step("fine")), run(step("bad", "false")), run(state("bravo"), history=False)),
    ]
    assert [report.run for report in reports] == [None, 1, None, None, 2, None]
    assert [record.report for record in pkgbatch.history()] == [reports[1], reports[4]]


def test_a_steps_secrets_are_not_recorded(run):
    said = "echo $DB_PASSWORD https://me:secret@example.org; false"
    run(step("bad", said, env={"DB_PASSWORD": "swordfish"}))
    assert pkgbatch.find_run().report.state("bad").output == "*** https://***@example.org"
    assert "swordfish" not in pkgbatch.find_run().model_dump_json()


@pytest.mark.parametrize(("limit", "value"), [("MAX_RUNS", 2), ("MAX_BYTES", 1000)])
def test_the_oldest_runs_go(run, monkeypatch, limit, value):
    monkeypatch.setattr(run_files, limit, value)
    for _ in range(4):
        run(state("nowhere"))
    assert [record.id for record in pkgbatch.history()] == [3, 4]


def test_a_damaged_record_is_skipped_with_a_warning_and_never_undone_past(run):
    run(state("alpha"))
    run(state("bravo"))
    os.truncate(run_files.folder() / "000002.json", 40)
    warnings = []
    assert [record.id for record in pkgbatch.history(warnings.append)] == [1]
    assert "000002.json:1: cannot read the record" in warnings[0]
    with pytest.raises(pkgbatch.PlanError):
        pkgbatch.undo()


def test_undo_refuses_a_package_that_was_held_since(run, machine):
    run(state("alpha"))
    machine.held.add("alpha")
    (result,) = pkgbatch.undo(provider=MemoryProvider(machine)).states
    assert (result.reason, machine.versions) == ("held", {"alpha": "1"})


def test_undo_brings_in_nothing_else(run, machine):
    machine.have("left")
    run(state("right"))
    machine.have("either")
    del machine.installed["left"]
    (result,) = pkgbatch.undo(provider=MemoryProvider(machine)).states
    assert (result.status, sorted(machine.versions)) == ("failed", ["either", "right"])


def test_a_provider_without_locks_says_so(run):
    with pytest.raises(pkgbatch.StartError, match="does not support locks"):
        run(state("alpha"), locked=pkgbatch.Lock(system=this_system("apt")))
