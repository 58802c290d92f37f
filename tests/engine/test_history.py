"""The history's bounds, and undoing, against the manager in memory."""

import json
import os

import pytest

import pkgbatch
from pkgbatch.features.history import run_files
from pkgbatch.features.lockfile.lock_format import this_system
from tests.support.memory import MemoryProvider
from tests.support.memory_locks import LockingProvider
from tests.support.plans import pin, state, step


@pytest.fixture
def run(machine):
    def apply(*states, **options):
        plan = pkgbatch.Plan(states=states)
        return pkgbatch.apply(plan, provider=MemoryProvider(machine), **options)

    return apply


@pytest.fixture
def undo(machine):
    def take_back(number=None, provider=LockingProvider, **options):
        (result,) = pkgbatch.undo(number, provider=provider(machine), **options).states
        return result

    return take_back


def as_of_an_earlier_release(number):
    record = json.loads(run_files.path_of(number).read_text())
    del record["undoes"]
    for move in record["packages"].values():
        if not move["before"]["versions"] and move["after"].get("automatic"):
            del move["after"]["automatic"]
    run_files.path_of(number).write_text(json.dumps(record))


class Killed(BaseException):
    pass


class DyingProvider(LockingProvider):
    """Its run ends after the transaction, and never completes its record."""

    def commit(self):
        super().commit()
        raise Killed

    def close(self):
        raise Killed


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


@pytest.mark.parametrize(
    ("states", "options", "doubt"),
    [
        ([state("mistyped")], {}, "the last run, 2, moved no package"),
        ([step("bad", "false")], {}, "the last run, 2, moved no package"),
        ([step("fine")], {}, "has no record"),
        ([state("bravo")], {"history": False}, "has no record"),
        ([state("mistyped")], {"history": False}, "has no record"),
    ],
)
def test_a_bare_undo_does_not_guess(run, undo, machine, states, options, doubt):
    run(state("alpha"))
    run(*states, **options)
    before = machine.versions
    with pytest.raises(pkgbatch.PlanError, match=rf"{doubt}; .*`undo 1` \(alpha\)"):
        undo()
    assert machine.versions == before
    run(state("charlie"))
    assert (undo().ok, machine.versions) == (True, before)


def test_a_bare_undo_passes_over_runs_that_changed_nothing(run, undo, machine):
    run(state("alpha"))
    run(state("alpha"), history=False)
    run(state("bravo"), dry_run=True)
    assert (undo().ok, machine.versions) == (True, {})


def test_a_run_whose_record_cannot_be_written_is_not_passed_over(run, undo, monkeypatch):
    def disk_is_full(*_arguments):
        raise OSError(28, "No space left on device")

    run(state("alpha"))
    monkeypatch.setattr(run_files.files, "write", disk_is_full)
    assert run(state("bravo")).run is None
    with pytest.raises(pkgbatch.PlanError, match="has no record"):
        undo()


@pytest.mark.parametrize("earlier_release", [False, True])
def test_a_killed_undo_is_finished_only_by_its_number(run, undo, machine, earlier_release):
    machine.have("multi=1", automatic=True).held.add("multi")
    run(state("multi", pin("multi", "2"), hold=True))
    with pytest.raises(Killed):
        undo(provider=DyingProvider)
    assert (machine.versions, machine.held) == ({"multi": "1"}, set())
    if earlier_release:
        as_of_an_earlier_release(2)
    with pytest.raises(pkgbatch.PlanError, match=r"unfinished undo of run 1; `undo 1` finishes"):
        undo()
    assert undo(1).status == "changed"
    assert (machine.versions, machine.held, machine.automatic) == ({"multi": "1"}, *[{"multi"}] * 2)


@pytest.mark.parametrize("earlier_release", [False, True])
@pytest.mark.parametrize("natively", [False, True])
def test_undo_takes_no_dependency_that_is_wanted_now(run, undo, machine, natively, earlier_release):
    run(state("app"))
    if earlier_release:
        as_of_an_earlier_release(1)
    if natively:
        machine.automatic.remove("lib")
    else:
        run(state("lib"))
    assert (undo(1, dry_run=True).reason, undo(1).reason) == ("drift", "drift")
    assert machine.versions.keys() == {"app", "lib"}
    machine.automatic.add("lib")
    assert (undo(1).ok, machine.versions) == (True, {})


def test_undo_takes_a_dependency_that_the_same_run_asked_for(run, undo, machine):
    run(state("app"), state("lib", require="app"))
    assert (undo().ok, machine.versions) == (True, {})


def test_undo_keeps_a_mark_that_was_set_since(run, undo, machine):
    machine.have("multi=1")
    run(state("multi", ensure="latest"))
    machine.automatic.add("multi")
    assert (undo().ok, machine.versions, machine.automatic) == (True, {"multi": "1"}, {"multi"})


def test_undo_does_not_hold_another_version_than_the_run_released(run, undo, machine):
    machine.have("multi=1").held.add("multi")
    run(state("multi", hold=False))
    machine.have("multi=2")
    assert (undo().reason, machine.held) == ("drift", set())


@pytest.mark.parametrize("what", ["mark", "hold"])
def test_undo_fails_if_a_mark_or_a_hold_does_not_come_back(run, undo, machine, what):
    class DeafProvider(LockingProvider):
        def mark(self, *_packages):
            pass

        mark_automatic = mark

    machine.have("alpha", automatic=what == "mark")
    run(state("alpha", hold=what == "hold"))
    result = undo(provider=DeafProvider)
    assert (result.reason, f"could not restore the {what}" in result.comment) == ("error", True)
    assert undo(1).status == "changed"
    assert (machine.held, machine.automatic) == (set(), {"alpha"} if what == "mark" else set())


def test_undo_removes_a_protected_package_that_the_run_brought(run, undo, machine):
    run(state("vital"))
    assert (undo().ok, machine.versions) == (True, {})
