"""During the commit: the database is read, the owner is blamed, and the neighbours finish."""

import pytest

from tests.support.plans import new, pin, state, step


def among_innocents(host, *guilty):
    outcome = host.apply([state("alpha"), *guilty, state("golf"), state("app")])
    assert [outcome.statuses[name] for name in ("alpha", "golf", "app")] == ["changed"] * 3, outcome
    if host.apt:
        assert host.sh("dpkg --audit") == ""
    return outcome


def test_a_failing_pre_install_script(host):
    outcome = among_innocents(host, state("bad-pre"), state("needs-bad-pre"))
    for name in ("bad-pre", "needs-bad-pre"):
        assert outcome.reason(name) == "script"
        assert "the pre script says no" in outcome.comment(name)
    assert set(outcome.difference) == {"alpha", "golf", "app", "libx"}
    assert host.sh("cat /tmp/pre-runs") == "ran\n"


@pytest.mark.only("apt", "dnf", "dnf5")
def test_a_failing_weak_dependency_is_only_noted(host):
    outcome = among_innocents(host, state("likes-bad-pre"))
    assert outcome.statuses["likes-bad-pre"] == "changed"
    assert "the pre script says no" in outcome.comment("likes-bad-pre")


def test_a_failing_post_install_script(host, new_host):
    outcome = among_innocents(host, state("bad-post"), state("needs-bad-post"))
    # dpkg leaves the package unusable, so it goes again. To rpm it is installed, and whether that
    # is a failure depends on the manager.
    twin = new_host()
    status = "failed" if twin.run(twin.manager.command("install", "bad-post")).code else "changed"
    assert (outcome.statuses["bad-post"], outcome.statuses["needs-bad-post"]) == (status, status)
    assert ("bad-post" in outcome.difference) == (not host.apt)
    assert "the post script says no" in outcome.comment("bad-post")
    assert "says no" not in outcome.comment("alpha")
    assert host.sh("cat /tmp/post-runs") == "ran\n"


def test_a_failing_pre_removal_script(host):
    host.have("bad-preun")
    outcome = among_innocents(host, state("bad-preun", ensure="removed"))
    assert outcome.statuses["bad-preun"] == "failed"
    assert "the preun script says no" in outcome.comment("bad-preun")


@pytest.mark.parametrize(("earlier", "later"), [("clash-a", "clash-b"), ("clash-b", "clash-a")])
def test_a_file_clash_between_states_goes_to_the_earlier(host, earlier, later):
    outcome = among_innocents(host, state(earlier), state(later))
    assert (outcome.statuses[earlier], outcome.statuses[later]) == ("changed", "failed"), outcome
    assert "/usr/share/contested" in outcome.comment(later)
    assert f"'{earlier}'" in outcome.comment(later)
    assert host.sh("cat /usr/share/contested") == earlier[-1]


def test_a_file_clash_with_an_installed_package(host):
    host.have("clash-b")
    outcome = among_innocents(host, state("clash-a"))
    assert outcome.statuses["clash-a"] == "failed"
    assert "clash-b" in host.installed()


def test_a_full_disk(new_host):
    host = new_host(options=["--tmpfs=/small:size=1m"])
    outcome = among_innocents(host, state("huge"))
    assert outcome.statuses["huge"] == "failed"
    assert "space" in outcome.comment("huge") or "filesystem" in outcome.comment("huge")


@pytest.mark.only("apt")
def test_a_failed_upgrade_is_never_removed_and_fails_no_later_state(host):
    host.have("souring=1.0-1")
    states = [state("souring", ensure="latest"), state("alpha"), state("bravo", require=["alpha"])]
    outcome = host.apply(states, balanced=False)
    assert outcome.statuses == {"souring": "failed", "alpha": "changed", "bravo": "changed"}
    assert outcome.changes("souring") == {"souring": ("1.0-1", "2.0-1")}
    assert "says no" not in outcome.comment("bravo")
    assert "souring" in outcome.report["warnings"][0]
    assert host.sh("dpkg-query -W -f '${db:Status-Status}' souring") == "half-configured"
    assert host.apply([state("charlie")]).statuses == {"charlie": "changed"}
    assert host.apply([state("souring")]).statuses == {"souring": "failed"}
    assert host.apply([state("s", pin("souring", "1.0"))], balanced=False).report["ok"]


@pytest.mark.only("apt")
def test_an_unpacked_package_does_not_count_as_installed(host):
    host.sh(f"dpkg --unpack {host.file('alpha', repo='main')}")
    assert host.apply([state("alpha")], "--dry-run").changes("alpha") == {"alpha": new()}
    assert host.apply([state("alpha")]).difference == {"alpha": new()}


def test_scripts_that_prompt_and_print_noise_disturb_nothing(host):
    outcome = among_innocents(host, state("noisy"))
    assert outcome.report["ok"]
    assert len(repr(outcome)) < 20_000


def test_an_edited_configuration_file_is_kept(host):
    host.have("configured=1.0-1")
    host.write("/etc/configured.conf", "mine")
    host.converge([state("configured", ensure="latest")])
    assert host.sh("cat /etc/configured.conf") == "mine"


def test_a_transaction_that_takes_python_away_still_gets_its_report(host):
    done = host.run(host.command([state("python-mover"), state("alpha")]))
    assert (done.code, done.err) == (0, "")
    assert done.out.count('"status": "changed"') == 2
    assert "alpha" in host.installed()


@pytest.mark.only("apt")
def test_a_hook_that_fails_the_whole_transaction_is_reported(host):
    host.write("/etc/apt/apt.conf.d/hook", 'DPkg::Pre-Invoke {"echo the hook says no; false";};')
    outcome = host.apply([state("alpha"), state("bravo")])
    assert outcome.statuses == {"alpha": "failed", "bravo": "failed"}
    assert "the hook says no" in outcome.comment("alpha")


@pytest.mark.only("apt")
@pytest.mark.parametrize("guilty", ["boot-file", "boot-caller"])
def test_a_failing_trigger_fails_the_states_that_fired_it(host, guilty):
    host.have("boot-builder")
    outcome = host.apply(
        [state("alpha"), state(guilty), step("after", require=[guilty])], balanced=False
    )
    assert outcome.statuses == {"alpha": "changed", guilty: "failed", "after": "blocked"}
    assert outcome.reason(guilty) == "script"
    assert "no space left on /boot" in outcome.comment(guilty)


@pytest.mark.only("apt")
def test_an_upgrades_new_dependency_that_fails_is_left_as_apt_get_leaves_it(host):
    host.have("growing=1.0-1")
    outcome = host.apply([state("growing", ensure="latest")], balanced=False)
    assert outcome.reason("growing") == "script"
    assert host.sh("dpkg-query -W -f '${Status}' mendable") == "install ok half-configured"
    host.sh("touch /tmp/mended; dpkg --configure -a")
    assert host.installed()["growing"] == "2.0-1"


@pytest.mark.only("apt")
def test_a_package_that_disappears_under_an_earlier_state_is_reported(host):
    outcome = host.apply([state("aphid"), state("eater", require=["aphid"])], balanced=False)
    assert "aphid" not in host.installed()
    assert not outcome.report["ok"]
    assert "aphid is gone" in outcome.report["errors"][0]


@pytest.mark.only("dnf5")
def test_rpms_reason_for_a_failed_unpack_is_kept(host):
    host.sh("mkdir -p /usr/share/occupied/full")
    assert "/usr/share/occupied" in among_innocents(host, state("blocked-path")).comment(
        "blocked-path"
    )


@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_failed_script_costs_the_other_packages_no_marks(host):
    marks = host.automatic()
    host.apply([state("bad-post"), state("app")])
    assert (host.automatic(), "app" in host.installed()) == ({*marks, "libx"}, True)
