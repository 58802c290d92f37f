"""What a dry run predicts when one batch builds on another, and what it leaves alone."""

import pytest

from tests.support.plans import gone, new, pin, state, step

WITH_WEAK_DEPENDENCIES = ("apt", "dnf", "dnf5")


def as_predicted(host, *states):
    chained = [{**s, "require": [e["id"]]} for e, s in zip(states, states[1:])]
    rehearsal = host.apply([states[0], *chained], "--dry-run")
    outcome = host.apply([states[0], *chained], balanced=False)
    assert outcome.report["ok"], outcome
    assert rehearsal.essentials() == outcome.essentials()
    assert not any(result["uncertain"] for result in rehearsal.states.values())
    return outcome


@pytest.mark.only("dnf", "dnf5")
def test_a_later_batch_downgrades_an_earlier_ones_dependency(host):
    outcome = as_predicted(host, state("app"), state("needs-old"))
    assert outcome.dependencies("needs-old") == {"libx": ("2.0-1", "1.0-1")}


@pytest.mark.only(*WITH_WEAK_DEPENDENCIES)
def test_a_package_that_comes_back_brings_its_recommends(host):
    host.converge([state("sociable1", recommends=False)])
    outcome = as_predicted(host, state("away", "sociable1", ensure="removed"), state("sociable1"))
    assert outcome.dependencies("sociable1") == {"friend1": new()}


@pytest.mark.only(*WITH_WEAK_DEPENDENCIES)
def test_allow_remove_takes_what_an_earlier_batch_brought(host):
    outcome = as_predicted(host, state("likes-rival-a"), state("rival-b", allow_remove=True))
    assert outcome.dependencies("rival-b") == {"rival-a": gone()}


def test_a_later_batch_sees_a_hold_that_an_earlier_state_released(host):
    if host.lacks_holds():
        return
    host.have("libx=1.0-1")
    host.native("hold", "libx")
    outcome = as_predicted(host, state("libx", hold=False), state("needs-new"))
    assert outcome.dependencies("needs-new") == {"libx": ("1.0-1", "2.0-1")}


def test_a_package_may_bring_the_repository_that_a_later_state_needs(host):
    host.write("/tmp/add-extra", host.manager.add_repository("extra"))
    states = [state("extra-release"), state("extra-one", require=["extra-release"])]
    assert host.apply(states, "--dry-run").states["extra-one"]["uncertain"]
    assert host.converge(states, transactions=2).changes("extra-one") == {"extra-one": new()}


def test_after_a_step_only_an_unknown_name_or_a_missing_file_is_uncertain(host):
    host.have("app", "vital")
    later = [
        state("libx", ensure="removed"),
        state("vital", ensure="removed"),
        state("typo"),
        state("version", pin("multi", "9")),
        state("built", {"file": "/tmp/built"}),
    ]
    states = [step("first"), *({**s, "require": ["first"]} for s in later)]
    outcome = host.apply(states, "--dry-run")
    assert [(s["status"], s["reason"], s["uncertain"]) for s in outcome.report["states"][1:]] == [
        *[("failed", "would_remove", False)] * 2,
        *[("changed", None, True)] * 3,
    ]
    shown = host.run(host.command(states, "--dry-run").replace("--json", "")).out
    assert "1 changed, 2 failed, 3 uncertain" in shown


@pytest.mark.only("dnf", "dnf5")
def test_no_plugin_changes_anything(host):
    if host.provider == "dnf5":
        hooks = ("pre_base_setup", "repos_configured", "repos_loaded", "goal_resolved")
        actions = "".join(f"{hook}::::/usr/bin/touch /tmp/seen\n" for hook in hooks)
        host.write("/etc/dnf/libdnf5-plugins/actions.d/witness.actions", actions)
    else:
        host.write("/plugins/witness.py", 'open("/tmp/seen", "w").close()')
        host.sh("echo pluginpath=/plugins >> /etc/dnf/dnf.conf")
    host.sh("rpm --import /fixtures/expired.asc")
    keys = host.sh("rpm -q gpg-pubkey")
    host.apply([state("alpha"), state("bravo", require=["alpha"])], "--dry-run")
    assert (host.exists("/tmp/seen"), host.sh("rpm -q gpg-pubkey")) == (False, keys)
    host.apply([state("alpha")])
    assert host.exists("/tmp/seen")


def test_later_batches_need_no_root(host):
    states = [state("app"), state("gone", "app", ensure="removed", require=["app"])]
    nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    assert host.apply(states, "--dry-run", prefix=nobody).changes("gone") == {"app": gone()}
