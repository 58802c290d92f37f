"""A stand-in without repositories installs a lock from its archives."""

import json

import pytest

from containers.stream9.hosts import WHOLE_SERVER
from tests.support.plans import state

SAVED = ("--locked", "/shared/lock", "--archives", "/shared/archives")


@pytest.fixture
def hosts(new_host, tmp_path):
    staging, production = (new_host(options=[f"--volume={tmp_path}:/shared"]) for _ in range(2))
    production.sh("sed -i s,file:///stream9,http://127.0.0.1:9, /etc/yum.repos.d/centos.repo")
    production.native("forget")
    return staging, production


def install_on_both(staging, production, states):
    staging.write("/tmp/plan.json", json.dumps({"states": states}))
    done = staging.pkgbatch("lock", "--plan", "/tmp/plan.json", "--output", *SAVED[1:])
    assert done.code == 0, done
    # The check of credit would sort two kernels' versions as text.
    assert staging.apply(states, *SAVED[:2], balanced=False).code == 0
    outcome = production.converge(states, *SAVED, balanced=False)
    assert (production.snapshot(), outcome.report["warnings"]) == (staging.snapshot(), [])
    return outcome


def test_four_hundred_packages_with_the_same_versions_and_marks(hosts):
    outcome = install_on_both(*hosts, [state(name) for name in WHOLE_SERVER])
    assert len(outcome.difference) >= 400


@pytest.mark.short
def test_a_stream_a_group_and_an_upgrade(hosts):
    node = {"id": "node", "module": "nodejs:20"}
    patch = {"id": "patch", "upgrade": "all"}
    states = [node, state("nodejs", require=["node"]), state("tools", "@development"), patch]
    install_on_both(*hosts, states)
    staging, production = hosts
    production.configure("rhel", default_streams=False)
    assert production.streams() == staging.streams() == {"nodejs": "20"}


@pytest.mark.only("dnf")
def test_a_profile_enables_its_stream(hosts):
    install_on_both(*hosts, [state("php", "@php:8.2/devel")])
    first, second = (host.sh("cat /etc/dnf/modules.d/*.module") for host in hosts)
    assert second == first


def test_a_groups_removal_is_undone_with_its_marks_though_no_repository_is_left(host):
    host.apply([state("tools", "@container-management")])
    before = host.snapshot()
    host.apply([state("tools", "@container-management", ensure="removed")], "--undoable")
    host.sh("mv /etc/yum.repos.d/centos.repo /tmp")
    outcome = host.undo()
    assert (outcome.code, host.snapshot()) == (0, before), outcome
    assert "cannot restore the manager's record of @container" in outcome.comment("undo 2")
    host.sh("mv /tmp/centos.repo /etc/yum.repos.d")
    assert (host.undo("2").code, host.groups()) == (0, {"container-management"})


def test_an_undo_holds_an_archive_to_the_rule_of_its_own_repository(hosts):
    install_on_both(*hosts, [state("jq")])
    production = hosts[1]
    assert [production.undo().code for _ in range(2)] == [0, 0]
    assert production.snapshot() == hosts[0].snapshot()
