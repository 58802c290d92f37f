"""Module states, profiles and groups on real metadata. dnf's own lists are the judges."""

import json
import re

import pytest

from tests.support.plans import state

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups env HOME=/nonexistent"


def module(name, **keys):
    return {"id": "m", "module": name, **keys}


def major(host, name):
    return re.match(r"(?:\d+:)?(\d+)", host.installed()[name])[1]


def have_stream(host, stream, *packages):
    host.sh(f"dnf -y module enable {stream}; dnf -y install {' '.join(packages)}")


def test_a_stream_is_enabled_for_the_batch_and_undone(host):
    before = host.snapshot()
    outcome = host.converge([state("nodejs"), module("nodejs:20")])
    assert (host.streams(), major(host, "nodejs")) == ({"nodejs": "20"}, "20")
    assert outcome.states["m"]["modules"] == {"nodejs": {"old": "", "new": "20"}}
    assert host.undo().code == 0
    assert (host.streams(), host.snapshot()) == ({}, before)


@pytest.mark.parametrize(("old", "new"), [("18", "20"), ("22", "18")])
def test_a_switch_moves_the_packages_and_is_undone(host, old, new):
    have_stream(host, f"nodejs:{old}", "nodejs")
    before = host.snapshot()
    assert host.converge([module(f"nodejs:{new}")]).report["undoable"] is True
    assert (host.streams(), major(host, "nodejs")) == ({"nodejs": new}, new)
    assert host.automatic() >= before[2]
    origins = host.sh("rpm -qa --qf '%|MODULARITYLABEL?{%{NAME}:%{MODULARITYLABEL}\\n}|'").split()
    staying = {origin.split(":")[0] for origin in origins if f":nodejs:{new}:" not in origin}
    assert staying == ({"nodejs-libs"} if old == "22" else set())  # No other stream has it.
    assert host.undo().code == 0
    assert (host.streams(), host.snapshot()) == ({"nodejs": old}, before)


@pytest.mark.only("dnf")
def test_a_switch_ends_as_switch_to_does(new_host):
    ours, native = new_host(), new_host()
    for host in (ours, native):
        host.sh("dnf -y module install postgresql:15/server")
    native.sh("dnf -y module switch-to postgresql:16")
    ours.converge([module("postgresql:16")])
    assert ours.snapshot() == native.snapshot()
    assert len({host.sh("cat /etc/dnf/modules.d/*") for host in (ours, native)}) == 1


def test_a_switch_made_by_hand_is_finished(host):
    have_stream(host, "nodejs:18", "nodejs")
    host.sh("dnf -y module reset nodejs; dnf -y module enable nodejs:20")
    host.converge([module("nodejs:20")])
    assert major(host, "nodejs") == "20"


def test_a_switch_leaves_a_package_that_the_new_stream_lacks(host):
    have_stream(host, "nodejs:22", "nodejs")
    outcome = host.apply([module("nodejs:20")])
    assert (major(host, "nodejs"), major(host, "nodejs-libs")) == ("20", "22")
    assert "nodejs-libs; it does not have them" in outcome.comment("m")


def test_a_held_package_keeps_the_old_stream(host):
    have_stream(host, "nodejs:18", "nodejs")
    host.native("hold", "nodejs")
    outcome = host.apply([module("nodejs:20")])
    assert (outcome.reason("m"), outcome.difference) == ("held", {})
    assert host.streams() == {"nodejs": "18"}


@pytest.mark.parametrize("user", ["", NOBODY], ids=["root", "nobody"])
def test_a_dry_run_sees_the_stream_and_leaves_no_trace(host, user):
    files = "md5sum /etc/dnf/modules.d/* /var/lib/dnf/modulefailsafe/* /usr/lib/sysimage/*/*.toml"
    before = host.run(files).out
    outcome = host.apply([module("nodejs:22"), state("nodejs")], "--dry-run", prefix=user)
    assert outcome.changes("nodejs")["nodejs"][1].startswith("1:22.")
    assert host.run(files).out == before


def test_a_stream_that_no_repository_has_is_not_stored(host):
    outcome = host.apply([module("nodejs:21"), {"id": "typo", "module": "ngnix:1.24"}])
    assert "it has 18, 20, 22" in outcome.comment("m")
    assert "did you mean 'nginx'" in outcome.comment("typo")
    assert host.streams() == {}


def test_a_hidden_package_names_the_stream_and_the_cure(new_host):
    host = new_host(default_streams=True).add_vendor("pgdg").add_vendor("nginx")
    states = [
        state("database", "postgresql16-server"),
        state("node", "nodejs=22*"),
        state("vendor", "nginx", from_repo="nginx"),
    ]
    outcome = host.apply(states)
    assert {outcome.reason(name) for name in outcome.states} == {"excluded"}
    assert "postgresql:15 hides postgresql16-server" in outcome.comment("database")
    assert "{module: postgresql, ensure: disabled}" in outcome.comment("database")
    assert "{module: nodejs:22}" in outcome.comment("node")
    assert "module_hotfixes" in outcome.comment("vendor")
    assert "nginx:1.22 hides nginx 2:1.26.2" in host.converge([state("nginx")]).comment("nginx")
    host.converge([module("postgresql", ensure="disabled"), states[0]])
    assert "postgresql16-server" in host.installed()


def test_a_dry_run_doubts_what_a_step_may_bring_to_light(new_host):
    host = new_host(default_streams=True).add_vendor("pgdg")
    step = {"id": "off", "run": "dnf -y module disable postgresql"}
    outcome = host.apply([step, state("postgresql16-server", require="off")], "--dry-run")
    assert (outcome.code, outcome.states["postgresql16-server"]["uncertain"]) == (0, True)


@pytest.mark.only("dnf")
def test_a_default_stream_that_dnf_enables_is_reported_and_undone(new_host):
    host = new_host(default_streams=True)
    outcome = host.converge([state("tree"), state("nginx")])
    assert [list(result["modules"]) for result in outcome.states.values()] == [[], ["nginx"]]
    assert host.streams() == {"nginx": "1.22"}
    assert (host.undo().code, host.streams()) == (0, {})


@pytest.mark.only("dnf")
def test_a_profile_serves_its_batch_and_is_removed_and_undone(host):
    before = host.snapshot()
    host.converge([state("nodejs-devel"), state("profile", "@nodejs:20")])
    assert (major(host, "nodejs"), major(host, "nodejs-devel")) == ("20", "20")
    assert "profiles=common" in host.sh("cat /etc/dnf/modules.d/nodejs.module")
    assert (host.undo().code, host.streams(), host.snapshot()) == (0, {}, before)

    host.converge([state("db", "@postgresql:15/server")])
    host.converge([state("db", "@postgresql:15/server", ensure="removed")])
    assert "postgresql-server" not in host.installed()
    assert (host.streams(), host.undo().code) == ({"postgresql": "15"}, 0)
    assert "profiles=server" in host.sh("cat /etc/dnf/modules.d/postgresql.module")


@pytest.mark.only("dnf")
def test_a_profile_that_fails_leaves_its_stream_to_nobody(host):
    outcome = host.apply([state("bad", "@nodejs:20", "no-such-name"), state("nodejs")])
    assert outcome.statuses == {"bad": "failed", "nodejs": "changed"}
    assert (host.streams(), major(host, "nodejs")) == ({}, "16")


@pytest.mark.only("dnf")
def test_a_profile_that_cannot_be_had_says_what_to_write(host):
    host.sh("dnf -y module enable php:8.1")
    items = ["@php:8.2", "@nodejs", "@nodejs:21", "@postgresql:15/sever"]
    outcome = host.apply([state(item, item) for item in items])
    assert (outcome.difference, host.streams()) == ({}, {"php": "8.1"})
    assert "to switch, add the state {module: php:8.2}" in outcome.comment("@php:8.2")
    assert "@nodejs:18 or @nodejs:20" in outcome.comment("@nodejs")
    assert "18, 20, 22" in outcome.comment("@nodejs:21")
    assert "@postgresql:15/server" in outcome.comment("@postgresql:15/sever")


@pytest.mark.only("dnf5")
def test_dnf5_names_the_state_to_write_for_a_profile(host):
    outcome = host.apply([state("s", "@nodejs:20/common")])
    assert outcome.reason("s") == "unsupported"
    assert "{module: nodejs:20}" in outcome.comment("s")


@pytest.mark.parametrize(
    "item", ["@container-management", "@^minimal-environment"], ids=["group", "environment"]
)
def test_undo_restores_the_list_of_groups_both_ways(host, item):
    start = host.snapshot()
    host.converge([state("s", item)])
    installed, listed = host.snapshot(), host.groups()
    assert item.lstrip("@^") in listed
    assert (host.undo().code, host.groups(), host.snapshot()) == (0, set(), start)
    assert (host.undo().code, host.groups(), host.snapshot()) == (0, listed, installed)
    # The packages must be the group's again, or its removal would leave them.
    assert host.apply([state("s", item, ensure="removed")]).difference
    assert (host.groups(), host.undo().code) == (set(), 0)
    assert (host.groups(), host.installed()) == (listed, installed[0])
    assert host.automatic() <= installed[2]  # dnf5 gives the group its members among dependencies.


@pytest.mark.parametrize("stream", [None, "nodejs:18"])
def test_a_security_upgrade_is_not_failed_by_another_streams_fixes(host, stream):
    host.sh(f"dnf -y module enable {stream}" if stream else "true")
    host.sh("dnf -y install nodejs")
    before = major(host, "nodejs")
    assert host.apply([{"id": "s", "upgrade": "security", "exclude": "kernel*"}]).code == 0
    assert major(host, "nodejs") == before


def test_an_export_brings_the_streams_to_another_host(new_host):
    first, second = new_host(), new_host()
    have_stream(first, "nodejs:20", "nodejs")
    first.sh("dnf -y module disable php")
    assert second.apply(json.loads(first.pkgbatch("export").out)).code == 0
    assert second.streams() == first.streams() == {"nodejs": "20", "php": "disabled"}
    assert second.installed() == first.installed()


def test_latest_upgrades_the_members_of_a_group_that_is_all_there(new_host):
    ours, native = new_host(), new_host()
    for host in (ours, native):
        host.sh("dnf -y install @smart-card; dnf -y downgrade pcsc-lite-ccid")
    native.sh("dnf -y upgrade @smart-card")
    moved = ours.converge([state("s", "@smart-card", ensure="latest")]).difference
    assert moved["pcsc-lite-ccid"][1] == native.installed()["pcsc-lite-ccid"]


def test_a_setting_that_a_user_cannot_read_is_not_taken_for_none(host):
    host.sh("dnf -y module enable nodejs:22")
    host.run("chmod 600 /etc/dnf/modules.d/* /usr/lib/sysimage/libdnf5/modules.toml")
    assert host.run(
        f"{NOBODY} {host.command([module('nodejs', ensure='reset')], '--dry-run')}"
    ).code
    assert host.run(f"{NOBODY} pkgbatch export").code


@pytest.mark.only("dnf")
def test_a_profile_goes_with_the_dependencies_that_need_it(host):
    host.converge([state("s", "@nginx:1.24")])
    host.converge([state("s", "@nginx:1.24", ensure="removed")])
    assert not [name for name in host.installed() if name.startswith("nginx")]


@pytest.mark.only("dnf")
def test_a_profile_does_not_take_a_database_to_another_stream(host):
    host.sh("dnf -y module install postgresql:15/server; dnf -y module reset postgresql")
    outcome = host.apply([state("s", "@postgresql:16/server")])
    assert (outcome.reason("s"), outcome.difference, host.streams()) == ("conflict", {}, {})
