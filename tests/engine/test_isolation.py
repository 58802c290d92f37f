"""A bad state fails alone."""

import pytest

from pkgbatch.providers import Commit, ProviderError
from pkgbatch.providers.interface import SolverCrash
from tests.support.memory import Build, Machine, MemoryProvider
from tests.support.plans import pin, reasons, state, statuses


@pytest.mark.parametrize(
    ("guilty", "reason"),
    [
        ("typo", "not_found"),
        ("hopeless", "unsolvable"),
        ("stranger", "untrusted"),
        ("lost", "download"),
        ("https://example.org/a.deb", "unsupported"),
    ],
)
def test_the_innocent_are_one_transaction(apply, machine, guilty, reason):
    report = apply(state("alpha"), state("guilty", guilty), state("bravo"))
    assert (reasons(report), machine.commits) == ({"guilty": reason}, [["alpha", "bravo"]])


@pytest.mark.parametrize("pair", [("mail-a", "mail-b"), ("needs-old", "needs-new")])
def test_the_earlier_of_two_rivals_wins_and_is_named(apply, pair):
    report = apply(state("alpha"), state("early", pair[0]), state("bravo"), state("late", pair[1]))
    assert reasons(report) == {"late": "conflict"}
    assert "conflicts with the state 'early'" in report.state("late").comment


def test_a_few_bad_states_among_500_cost_few_solver_runs(apply):
    special = {n: {"requires": "nowhere"} for n in (7, 123, 499)} | {300: {"conflicts": "p20"}}
    provider = MemoryProvider(Machine([Build(f"p{n}", **special.get(n, {})) for n in range(500)]))
    report = apply(*(state(f"p{n}") for n in range(500)), provider=provider)
    assert list(reasons(report)) == ["p7", "p123", "p300", "p499"]
    assert "conflicts with the state 'p20'" in report.state("p300").comment
    assert len(provider.machine.commits) == 1
    assert provider.solves < 100


def test_a_state_that_is_solvable_beside_a_neighbours_pin_is_not_blamed(apply, machine):
    report = apply(state("hopeless"), state("app"), state("old", pin("lib", "1")))
    assert (list(reasons(report)), machine.versions) == (["hopeless"], {"app": "1", "lib": "1"})


def test_a_failed_script_fails_its_owners_and_the_rest_is_retried(apply, machine):
    report = apply(state("alpha"), state("needs-bad"), state("charlie"))
    assert (reasons(report), set(machine.installed)) == (
        {"needs-bad": "script"},
        {"alpha", "charlie"},
    )
    assert [result.transaction for result in report.states] == [1, 1, 2]


def test_a_provider_that_claims_success_is_not_believed(apply, machine):
    class Liar(MemoryProvider):
        def commit(self):
            self.machine.commits.append([])
            return Commit(started=True)

    report = apply(state("alpha"), provider=Liar(machine))
    assert (statuses(report), report.state("alpha").changes) == (["failed"], {})
    assert len(machine.commits) == 2


def test_a_crash_in_a_commit_is_judged_by_the_database(apply, machine):
    class Crashing(MemoryProvider):
        def commit(self):
            self._move("alpha")
            raise ProviderError("the worker was killed")

    report = apply(state("alpha"), state("bravo"), provider=Crashing(machine))
    assert (statuses(report), reasons(report)) == (["changed", "failed"], {"bravo": "interrupted"})
    assert report.errors == ["the transaction was cut short: the worker was killed"]


def test_a_crash_of_the_solver_is_an_error_and_no_verdict(apply, machine):
    class Fragile(MemoryProvider):
        def solve(self, wants, keep):
            if {"alpha", "bravo"} <= {want.target for want in wants}:
                raise SolverCrash("segmentation fault")
            return super().solve(wants, keep)

    report = apply(state("alpha"), state("bravo"), state("charlie"), provider=Fragile(machine))
    assert (reasons(report), machine.commits) == ({"bravo": "error"}, [["alpha", "charlie"]])


def test_only_an_audited_solution_is_committed(apply, machine):
    class Fickle(MemoryProvider):
        def solve(self, wants, keep):
            extra = [wants[0]._replace(target="vital", ensure="removed")] if self.solves > 2 else []
            return super().solve([*wants, *extra], keep)

    machine.have("vital")
    report = apply(state("alpha"), state("hopeless"), provider=Fickle(machine))
    assert (machine.commits, statuses(report)) == ([], ["failed", "failed"])
