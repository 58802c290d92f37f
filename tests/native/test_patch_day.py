"""Upgrades, autoremove and marks."""

import pytest

from containers.packages import Fixture
from containers.repositories import SECURITY
from tests.support.plans import gone, new, pin, state

FIXED = ("1.0-1", "1.1-1")


def upgrade(scope="all", **options):
    return {"id": "patch", "upgrade": scope, **options}


def tidy(**options):
    return {"id": "tidy", "autoremove": True, **options}


@pytest.fixture
def old_host(host):
    host.have("libx=1.0-1", "app", "multi=1.0-1", "follower=1.0-1", "leaky", "leaky-held")
    host.sh(host.manager.add_repository(SECURITY))
    host.native("refresh")
    return host


@pytest.fixture
def tidy_host(host):
    """It has no unused dependency of its own."""
    host.native("autoremove")
    return host


def test_an_upgrade_shares_a_transaction_and_leaves_pins_and_marks(old_host):
    old_host.converge([state("libx", mark="auto")], transactions=0)
    old_host.have("golf")
    marks = old_host.automatic()
    states = [
        *(upgrade(), state("alpha"), state("golf", ensure="removed")),
        state("multi", pin("multi", "1.0")),
    ]
    outcome = old_host.converge(states)
    assert outcome.changes("patch") == {
        **dict.fromkeys(("libx", "follower"), ("1.0-1", "2.0-1")),
        **dict.fromkeys(("leaky", "leaky-held"), FIXED),
    }
    assert "skipped multi (pinned by the state 'multi')" in outcome.comment("patch")
    assert ("libx" in marks, old_host.automatic()) == (True, marks)


def test_a_security_upgrade_moves_only_what_has_a_fix(old_host):
    outcome = old_host.converge([upgrade("security")])
    assert outcome.difference == dict.fromkeys(("leaky", "leaky-held"), FIXED)
    assert outcome.report["reboot_required"] is False


def test_an_excluded_package_keeps_back_what_needs_it_newer(old_host):
    outcome = old_host.converge([upgrade(exclude=["lib*"])])
    assert outcome.difference.keys() == {"multi", "leaky", "leaky-held"}
    assert "skipped libx (excluded)" in outcome.comment("patch")
    assert "skipped follower (kept back" in outcome.comment("patch")


@pytest.mark.only("dnf", "dnf5")
def test_the_heir_of_an_excluded_package_keeps_nothing_else_back(new_host):
    def own(name, version="1.0-1", **relations):
        return Fixture(name, version, repo="own", only="rpm", **relations)

    fixtures = [
        *(own("manual"), own("engine"), own("engine", "2.0-1", requires="helper")),
        *(own("helper", obsoletes="manual"), own("helper", "2.0-1")),
    ]
    host = new_host(fixtures=fixtures).subscribe("own")
    host.native("install", "--setopt=obsoletes=0", "engine-1.0-1", "manual")
    host.converge([state("engine", mark="auto")], transactions=0)
    outcome = host.converge([upgrade(exclude=["manual"])])
    assert host.automatic() >= {"engine", "helper"}
    assert outcome.difference == {"engine": ("1.0-1", "2.0-1"), "helper": new("2.0-1")}


def test_patch_day_goes_on_past_a_hold_an_exclusion_and_a_failing_script(old_host):
    host = old_host
    if host.lacks_holds():
        return
    kernel = [] if host.apt else ["kern=1-1"]  # It calls for the reboot, as bedrock does on apt.
    host.have("leaky-bad=1.0-1", "bedrock=1.0-1", *kernel)
    host.native("hold", "leaky-held")
    marks = host.automatic()
    multi = "multi:all" if host.apt else "multi.noarch"
    outcome = host.apply([upgrade(exclude=["kern", multi]), state("alpha")])
    assert outcome.difference.keys() == {"alpha", "libx", "follower", "leaky", "bedrock"}
    assert (outcome.reason("patch"), outcome.statuses["alpha"]) == ("script", "changed")
    for told in ("the pre script says no", "leaky-held (held)", "multi (excluded)"):
        assert told in outcome.comment("patch")
    assert (host.automatic(), host.held()) == (marks, {"leaky-held"})
    assert (outcome.report["reboot_required"], outcome.report["changed"]) == (True, True)


@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_package_that_the_host_lists_calls_for_a_reboot(host):
    host.write("/etc/dnf/plugins/needs-restarting.d/site.conf", "bedrock\n")
    assert host.apply([state("alpha")]).report["reboot_required"] is False
    assert host.apply([state("bedrock")]).report["reboot_required"] is True


@pytest.mark.only("dnf", "dnf5", "yum")
def test_the_hosts_excludes_hold_unless_a_state_lifts_them_for_itself(old_host):
    old_host.set_option("exclude=multi,alpha,bravo")
    outcome = old_host.apply([upgrade(), state("alpha", allow_excluded=True), state("bravo")])
    assert "skipped multi (excluded by the host)" in outcome.comment("patch")
    assert (outcome.changes("alpha"), outcome.reason("bravo")) == ({"alpha": new()}, "excluded")


def test_autoremove_comes_last_and_spares_what_the_plan_wants(tidy_host):
    host = tidy_host
    host.have("app", "sociable1")
    host.converge([state("app", ensure="removed"), state("sociable1", mark="auto")])
    outcome = host.converge([tidy(), state("libx", mark="keep"), state("alpha")], transactions=2)
    assert outcome.changes("tidy") == {"sociable1": gone(), "friend1": gone()}
    assert outcome.states["tidy"]["transaction"] == 2
    assert "kept libx (wanted by the state 'libx')" in outcome.states["tidy"]["comment"]
    assert host.apply([tidy(exclude="lib*")]).difference == {}


def test_autoremove_takes_a_weak_dependency_only_when_told_to(tidy_host):
    host = tidy_host
    host.have("sociable1", "app")
    if host.provider != "yum":  # Its own autoremove knows no weak dependencies.
        assert host.apply([tidy(recommends=False)]).difference == {}
    outcome = host.converge([tidy(keep_recommended=False)])
    assert outcome.difference == {"friend1": gone()}


def test_autoremove_can_purge(tidy_host):
    host = tidy_host
    host.have("configured")
    host.converge([state("configured", mark="auto")], transactions=0)
    host.converge([tidy(ensure="purged")])
    assert not host.exists("/etc/configured.conf")


def test_autoremove_takes_what_a_removal_in_the_same_run_left(tidy_host):
    host = tidy_host
    host.have("app")
    outcome = host.converge([tidy(), state("app", ensure="removed")], transactions=2)
    assert outcome.changes("tidy") == {"libx": gone("2.0-1")}


def test_a_dry_run_of_autoremove_knows_the_dependencies_that_the_run_itself_brought(tidy_host):
    host = tidy_host
    states = [
        state("first", "app", "sociable1"),
        state("second", "app", ensure="removed", require=["first"]),
        tidy(),
    ]
    predicted = host.apply(states, "--dry-run")
    outcome = host.apply(states, balanced=False)
    # yum's autoremove also takes what is only recommended.
    unused = {"libx": gone("2.0-1"), **({"friend1": gone()} if host.provider == "yum" else {})}
    assert predicted.changes("tidy") == outcome.changes("tidy") == unused


def test_marks(host):
    host.have("libx=1.0-1")
    host.converge([state("libx", mark="auto")], transactions=0)
    kept = state("libx", mark="keep", ensure="latest")
    host.converge([kept, state("alpha", mark="auto"), state("bravo", mark="keep")])
    assert host.installed()["libx"] == "2.0-1"
    assert host.automatic() & {"libx", "alpha", "bravo"} == {"libx", "alpha"}


@pytest.mark.only("dnf", "dnf5")
def test_a_hold_is_one_only_if_the_manager_cannot_move_the_package(host):
    if host.lacks_holds():
        return
    host.have("multi=1.2-1", "libx=1.0-1")
    host.native("hold", "multi")
    host.sh(f"rpm -U --oldpackage {host.file('multi', repo='main')}")
    assert host.converge([state("multi", hold=True)], transactions=0).states["multi"]["holds"]
    host.sh(f"{host.provider} -y upgrade multi || true")
    assert host.installed()["multi"] == "1.0-1"
    if host.provider == "dnf5":
        host.sh("dnf5 versionlock exclude libx-2.0")
        assert "lets it move" in host.apply([state("libx", hold=True)]).comment("libx")


@pytest.mark.only("dnf", "dnf5")
def test_a_fix_that_the_host_excludes_by_its_version_is_named(old_host):
    old_host.sh("echo 'excludepkgs=leaky-1.1*' >> /etc/dnf/dnf.conf")
    outcome = old_host.converge([upgrade("security")])
    assert "skipped leaky (excluded by the host)" in outcome.comment("patch")
