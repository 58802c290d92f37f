"""What a repository that cannot be read does to each kind of state."""

import pytest

from tests.support.memory_upgrades import UpgradingProvider
from tests.support.plans import reasons, state

PLAN = [
    state("bravo"),
    state("alpha"),
    state("charlie", ensure="removed"),
    state("multi", ensure="latest"),
    {"id": "patch", "upgrade": "all", "exclude": ["multi"]},
]
OLD = {"alpha": "1", "multi": "1", "lib": "1"}
NEW = {"alpha": "1", "bravo": "1", "multi": "3", "lib": "3"}


@pytest.fixture
def provider(machine):
    return UpgradingProvider(machine.have("alpha", "charlie", "multi=1", "lib=1"))


def test_without_any_metadata_nothing_is_installed(apply, machine):
    machine.dead["acme"] = "required"
    report = apply(*PLAN)
    assert reasons(report) == dict.fromkeys(("bravo", "multi", "patch"), "repository")
    assert machine.versions == OLD
    assert "acme answers 404" in report.state("bravo").comment
    assert "--ignore-repository acme-file" in report.state("bravo").comment


@pytest.mark.parametrize("how", ["stale", "skippable"])
def test_otherwise_updates_do_what_they_can_and_then_fail(apply, machine, how):
    machine.dead["acme"] = how
    for _ in range(2):
        report = apply(*PLAN)
        assert reasons(report) == dict.fromkeys(("multi", "patch"), "repository")
        assert (machine.versions, report.warnings) == (NEW, ["acme answers 404"])


@pytest.mark.parametrize("how", ["stale", "skippable", "required"])
@pytest.mark.parametrize("name", ["acme", "acme-file", "ac*"])
def test_an_ignored_repository_fails_nothing(apply, machine, how, name):
    machine.dead["acme"] = how
    assert apply(*PLAN, ignore_repositories=[name], dry_run=True, strict=True).ok
    assert (apply(*PLAN, ignore_repositories=name).ok, machine.versions) == (True, NEW)


def test_ignoring_one_repository_does_not_excuse_another(apply, machine):
    machine.dead.update(acme="required", security="stale")
    report = apply(*PLAN, ignore_repositories=["acme"])
    assert reasons(report) == dict.fromkeys(("multi", "patch"), "repository")


def test_a_later_batch_still_knows_that_the_refresh_failed(apply, machine):
    machine.dead["acme"] = "stale"
    later = state("multi", ensure="latest", require="bravo")
    assert reasons(apply(state("bravo", refresh=True), later)) == {"multi": "repository"}


@pytest.mark.parametrize(("how", "ok"), [("stale", True), ("required", False)])
def test_never_refreshing_trusts_the_metadata_that_there_is(apply, machine, how, ok):
    machine.dead["acme"] = how
    assert apply(state("alpha", ensure="latest"), refresh="never").ok == ok


def test_a_provider_does_not_do_where_a_real_package_may_be_hidden(apply, machine):
    machine.have("mail-a").dead["acme"] = "required"
    assert reasons(apply(state("mta"))) == {"mta": "repository"}


def test_a_package_that_may_lack_an_update_is_not_removed_for_a_neighbour(apply, machine):
    machine.have("mail-a").dead["acme"] = "stale"
    report = apply(state("mail-a", ensure="latest"), state("mail-b", allow_remove=True))
    assert reasons(report) == {"mail-a": "repository", "mail-b": "conflict"}
    assert "mail-a" in machine.versions
