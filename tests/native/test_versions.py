import pytest

from tests.support.plans import gone, new, pin, state


def test_a_version_without_its_epoch(host):
    outcome = host.converge([state("s", pin("epochal", "6.10.3"))])
    assert outcome.changes("s") == {"epochal": new("1:6.10.3-1")}


def test_a_lower_bound_upgrades(host):
    host.have("multi=1.0-1")
    assert host.converge([state("s", pin("multi", ">=2"))]).changes("s") == {
        "multi": ("1.0-1", "2.0-1")
    }


def test_each_form_of_version_is_compared_by_the_native_rules(host):
    expected = {
        "1.2": "1.2-2",
        "1.2-1": "1.2-1",
        "0:1.2-1": "1.2-1",
        "1.*": "1.10-1",
        "1.2*": "1.2-2",
        ">=1.2,<2": "1.10-1",
        "<1.10": "1.2-2",
        "<=1.2": "1.2-2",
        ">1.2,!=2.0": "1.10-1",
    }
    for version, chosen in expected.items():
        outcome = host.apply([state("s", pin("multi", version))], "--dry-run")
        assert outcome.changes("s") == {"multi": new(chosen)}, version


def test_a_version_that_does_not_exist_lists_those_that_do(host):
    outcome = host.apply(
        [state("s", pin("multi", "1")), state("t", pin("epochal", "2:6.10.3")), state("alpha")]
    )
    assert outcome.statuses == {"s": "failed", "t": "failed", "alpha": "changed"}
    assert "1.10-1" in outcome.comment("s")


@pytest.mark.parametrize(("version", "chosen"), [("1.0", "1.0-1"), ("<2", "1.10-1")])
def test_a_pin_or_an_upper_bound_downgrades(host, version, chosen):
    host.have("multi")
    assert host.converge([state("s", pin("multi", version))]).changes("s") == {
        "multi": ("2.0-1", chosen)
    }


def test_installed_never_upgrades_and_latest_does(host):
    host.have("multi=1.0-1", "libx=1.0-1")
    outcome = host.converge(
        [state("s", "multi", "alpha"), state("t", "libx", "bravo", ensure="latest")]
    )
    assert outcome.difference == {"alpha": new(), "bravo": new(), "libx": ("1.0-1", "2.0-1")}


def test_latest_within_a_range(host):
    host.have("multi=1.0-1")
    outcome = host.converge([state("s", pin("multi", "1.*"), ensure="latest")])
    assert outcome.changes("s") == {"multi": ("1.0-1", "1.10-1")}


def test_a_latest_state_that_is_satisfied_splits_nothing(host):
    host.have("multi")
    host.converge(
        [state("alpha"), state("multi", ensure="latest"), state("bravo", require=["multi"])]
    )


def test_removal_of_one_version_only(host):
    host.have("multi=1.0-1", "libx=1.0-1")
    outcome = host.converge([state("s", pin("multi", ">=2"), pin("libx", "<2"), ensure="removed")])
    assert outcome.difference == {"libx": gone()}


@pytest.mark.only("dnf", "dnf5", "yum")
def test_kernels_are_installed_side_by_side(host):
    host.set_option("installonly_limit=3")
    host.have("kern=2-1")
    assert host.converge([state("s", pin("kern", "1"))]).changes("s") == {
        "kern": ("2-1", "1-1,2-1")
    }
    assert host.converge([state("s", pin("kern", "3"))]).changes("s") == {
        "kern": ("1-1,2-1", "1-1,2-1,3-1")
    }
    evicting = host.converge([state("s", "kern", ensure="latest")])
    assert evicting.changes("s") == {"kern": ("1-1,2-1,3-1", "2-1,3-1,4-1")}
    assert host.converge([state("s", "kern", ensure="removed")]).changes("s") == {
        "kern": gone("2-1,3-1,4-1")
    }


def test_two_states_that_ask_for_one_package(host):
    outcome = host.converge([state("one", "alpha"), state("two", "alpha")])
    assert outcome.statuses == {"one": "changed", "two": "unchanged"}


def test_two_compatible_wishes_agree_on_a_version(host):
    outcome = host.converge([state("any", "multi"), state("low", pin("multi", "<1.5"))])
    assert outcome.difference == {"multi": new("1.2-2")}


def test_unordered_states_that_contradict_each_other(host):
    for rival in (
        state("two", pin("multi", "2.0")),
        state("two", pin("multi", ">=1.10")),
        state("two", "multi", ensure="removed"),
    ):
        error = host.refuse([state("one", pin("multi", "1.2")), rival, state("alpha")])
        assert "'one'" in error
        assert "'two'" in error
