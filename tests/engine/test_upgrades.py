"""An upgrade is judged by the database: no fix is left, and nothing spared has moved."""

import pytest

from tests.support.memory import Build
from tests.support.memory_upgrades import UpgradingProvider
from tests.support.plans import reasons, state


def upgrade(scope="all", **options):
    return {"id": "patch", "upgrade": scope, **options}


@pytest.fixture
def provider(machine):
    machine.repository += [Build("stuck"), Build("stuck", "2", requires="nowhere")]
    machine.metadata = list(machine.repository)
    machine.have("multi=1", "lib=1", "stuck=1")
    return UpgradingProvider(machine, fixes=["multi", "stuck"], siblings=["multi", "lib"])


@pytest.mark.parametrize("scope", ["all", "security"])
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_fix_that_is_left_out_fails_after_the_rest_is_upgraded(apply, machine, scope, dry_run):
    result = apply(upgrade(scope), dry_run=dry_run).state("patch")
    assert (result.reason, result.changes["multi"].new) == ("unsolvable", "3")
    assert "a security fix is left out: stuck 2 (kept back)" in result.comment
    assert machine.versions["multi"] == ("1" if dry_run else "3")


def test_it_fails_again_when_nothing_else_is_left(apply, machine):
    apply(upgrade())
    assert (reasons(apply(upgrade())), len(machine.commits)) == ({"patch": "unsolvable"}, 1)


def test_a_hold_or_an_exclusion_excuses_a_fix(apply, machine):
    assert "skipped stuck (excluded)" in apply(upgrade(exclude="stuck")).state("patch").comment
    machine.held.add("stuck")
    assert apply(upgrade()).ok


def test_an_excluded_binary_of_the_same_source_stays(apply, machine):
    assert apply(upgrade(exclude=["lib", "stuck"]), state("app")).ok
    assert machine.versions == {"multi": "3", "lib": "1", "stuck": "1", "app": "1"}


def test_a_neighbour_that_needs_an_excluded_package_gets_it_and_it_is_not_called_skipped(
    apply, machine
):
    report = apply(upgrade(exclude=["lib", "stuck"]), state("needs-new"))
    assert (report.ok, machine.versions["lib"]) == (True, "3")
    assert "skipped stuck (excluded)" in report.state("patch").comment


def test_a_solver_that_cannot_leave_an_excluded_package_alone_moves_nothing(apply, machine):
    class Stubborn(UpgradingProvider):
        def solve(self, wants, keep):
            return super().solve(wants, [])

    provider = Stubborn(machine.have("multi=1", "lib=1"), siblings=["multi", "lib"])
    assert reasons(apply(upgrade(exclude="lib"), provider=provider)) == {"patch": "excluded"}
    assert machine.commits == []


def test_an_exclusion_that_matches_nothing_is_named(apply):
    comment = apply(upgrade(exclude=["stuck", "Multi"])).state("patch").comment
    assert comment.endswith("nothing installed matches Multi")
