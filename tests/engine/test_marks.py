"""Holds, and marking as wanted."""

from pkgbatch.providers import ProviderError
from tests.support.memory import MemoryProvider
from tests.support.plans import pin, reasons, state, statuses


def test_a_declared_package_is_marked_as_wanted_and_that_is_no_change(apply, machine):
    machine.have("lib", automatic=True)
    result = apply(state("lib")).state("lib")
    assert (result.status, machine.automatic, machine.commits) == ("unchanged", set(), [])
    assert result.comment.endswith("marked lib as wanted")


def test_check_counts_a_missing_mark_as_drift(apply, machine):
    machine.have("lib", automatic=True)
    assert not apply(state("lib"), dry_run=True).changed
    assert apply(state("lib"), dry_run=True, strict=True).changed
    machine.automatic.clear()
    assert not apply(state("lib"), dry_run=True, strict=True).changed


def test_marks_that_cannot_be_read_fail_the_run(apply, machine):
    class Blind(MemoryProvider):
        def automatic(self, packages):
            raise ProviderError("permission denied")

    assert not apply(state("alpha"), provider=Blind(machine.have("alpha"))).ok


def test_a_dependency_stays_automatic(apply, machine):
    apply(state("app"))
    assert machine.automatic == {"lib"}


def test_a_hold_is_a_change_and_needs_no_transaction(apply, machine):
    machine.have("alpha", "bravo").held.add("bravo")
    states = [state("alpha", hold=True), state("bravo", hold=False)]
    assert [result.holds for result in apply(*states).states] == [{"alpha": True}, {"bravo": False}]
    assert (machine.held, machine.commits) == ({"alpha"}, [])
    assert statuses(apply(*states)) == ["unchanged", "unchanged"]


def test_a_hold_is_set_again_after_the_move_that_erased_it(apply, machine):
    machine.have("multi=1").held.add("multi")
    result = apply(state("s", pin("multi", "2"), hold=True)).state("s")
    assert (machine.versions, machine.held, result.holds) == ({"multi": "2"}, {"multi"}, {})


def test_a_hold_or_a_mark_that_was_not_recorded_fails(apply, machine):
    class Forgetful(MemoryProvider):
        def mark(self, wanted, hold, release):
            pass

    machine.have("alpha").have("lib", automatic=True)
    report = apply(state("alpha", hold=True), state("lib"), provider=Forgetful(machine))
    assert reasons(report) == {"alpha": "error", "lib": "error"}
    assert "could not mark lib as wanted" in report.state("lib").comment


def test_a_lock_fails_the_hold_and_not_its_neighbour(apply, machine):
    machine.have("alpha", "bravo").busy["lock"] = 99
    report = apply(state("alpha", hold=True), state("bravo"), lock_timeout=0)
    assert reasons(report) == {"alpha": "locked"}
