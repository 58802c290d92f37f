"""No state's option reaches a neighbour."""

import pytest

from tests.support.plans import gone, new, pin, state


def test_a_hold_covers_the_whole_state_and_no_neighbour(host):
    if host.lacks_holds():
        return
    host.have("multi=1.0-1")
    outcome = host.converge([state("s", "multi", "alpha", hold=True), state("bravo")])
    assert outcome.states["s"]["holds"] == {"multi": True, "alpha": True}
    assert host.held() == {"multi", "alpha"}
    host.native("upgrade")
    assert host.installed()["multi"] == "1.0-1"


def test_holding_and_releasing_are_changes_that_need_no_transaction(host):
    if host.lacks_holds():
        return
    host.have("alpha")
    for hold, held in ((True, {"alpha"}), (False, set())):
        assert host.converge([state("alpha", hold=hold)], transactions=0).statuses == {
            "alpha": "changed"
        }
        assert host.held() == held


def test_a_state_that_is_silent_on_holds_cannot_move_a_held_package(host):
    if host.lacks_holds():
        return
    host.have("libx=1.0-1")
    host.native("hold", "libx")
    for mover in (
        state("s", pin("libx", "2.0")),
        state("s", "libx", ensure="latest"),
        state("s", "libx", ensure="removed"),
        state("s", "needs-new"),
        state("s", "needs-new", hold=True),
    ):
        outcome = host.apply([mover])
        assert (outcome.statuses, outcome.difference) == ({"s": "failed"}, {})
        assert "libx" in outcome.comment("s")
        assert ("held" in outcome.comment("s"), outcome.reason("s")) == (True, "held")
        assert host.held() == {"libx"}


def test_a_state_that_speaks_of_holds_may_move_one(host):
    if host.lacks_holds():
        return
    host.have("multi=1.0-1")
    host.native("hold", "multi")
    assert host.converge([state("s", pin("multi", "1.10"), hold=True)]).difference == {
        "multi": ("1.0-1", "1.10-1")
    }
    host.native("upgrade")
    assert (host.installed()["multi"], host.held()) == ("1.10-1", {"multi"})
    assert host.converge([state("s", "multi", ensure="removed", hold=False)]).difference == {
        "multi": gone("1.10-1")
    }
    assert host.held() == set()


@pytest.mark.only("apt", "dnf", "dnf5")
@pytest.mark.parametrize("lean", [1, 2])
def test_each_state_gets_its_own_recommends(host, lean):
    states = [state(f"sociable{n}", recommends=n != lean) for n in (1, 2)]
    outcome = host.converge([*states, state("alpha")], transactions=2)
    assert outcome.dependencies(f"sociable{lean}") == {}
    assert outcome.dependencies(f"sociable{3 - lean}") == {f"friend{3 - lean}": new()}


@pytest.mark.only("apt", "dnf", "dnf5")
def test_the_hosts_setting_for_recommends_applies(host):
    if host.apt:
        host.write("/etc/apt/apt.conf.d/lean", 'APT::Install-Recommends "false";')
    else:
        host.sh("echo install_weak_deps=False >> /etc/dnf/dnf.conf")
    outcome = host.converge([state("sociable1"), state("sociable2", recommends=False)])
    assert set(outcome.difference) == {"sociable1", "sociable2"}


@pytest.mark.only("yum")
def test_yum_says_that_it_has_no_weak_dependencies(host):
    host.have("bravo")
    outcome = host.apply(
        [state("sociable1", recommends=True), state("bravo", ensure="removed"), state("alpha")]
    )
    assert outcome.statuses == {"sociable1": "failed", "bravo": "changed", "alpha": "changed"}
    assert "weak dependencies" in outcome.comment("sociable1")


def test_each_state_gets_its_own_repository(host):
    outcome = host.converge(
        [state("ported1", from_repo="backports"), state("ported2")], transactions=2
    )
    assert outcome.difference == {"ported1": new("2.0-1"), "ported2": new()}


def test_an_unknown_repository_fails_only_its_state(host):
    host.have("yy")
    outcome = host.apply([state("alpha", from_repo="nowhere"), state("yy", ensure="removed")])
    assert outcome.statuses == {"alpha": "failed", "yy": "changed"}
    assert "nowhere" in outcome.comment("alpha")


def test_batch_false_runs_alone(host):
    outcome = host.converge(
        [state("alpha"), state("bravo", batch=False), state("charlie")], transactions=2
    )
    assert [t["states"] for t in outcome.report["transactions"]] == [
        ["alpha", "charlie"],
        ["bravo"],
    ]


def test_the_hosts_exclusions_apply(host):
    if host.apt:
        host.write(
            "/etc/apt/preferences.d/no", "Package: alpha\nPin: version *\nPin-Priority: -1\n"
        )
    else:
        host.sh("echo exclude=alpha >> /etc/yum.repos.d/main.repo")
    assert host.apply([state("alpha"), state("bravo")]).statuses == {
        "alpha": "failed",
        "bravo": "changed",
    }


def test_clean_leaves_no_archives_and_no_lists(host):
    host.sh(host.manager.add_repository("extra", host.serve()))
    assert host.apply([state("extra-one")], "--clean").report["ok"]
    kinds = (
        "-name '*.deb' -o -name '*.rpm' -o -name '*Release' -o -name '*Packages*' -o -name '*.xml*'"
    )
    own = "/var/lib/apt/lists /var/cache/apt" if host.apt else "/var/cache/*dnf* /var/cache/yum"
    assert host.run(f"find {own} {kinds}").out == ""
