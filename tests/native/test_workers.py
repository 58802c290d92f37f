"""Starting the right worker, with the host's plugins."""

import json

import pytest

from tests.support.plans import state, step


@pytest.mark.only("dnf", "dnf5")
def test_yum_hands_over_to_the_dnf_that_it_really_is(host):
    host.sh(f"command -v yum || ln -s $(command -v {host.provider}) /usr/bin/yum")
    host.write("/tmp/plan.json", json.dumps({"states": [state("alpha")]}))
    outcome = host.observe(
        lambda: host.run("pkgbatch install --json --provider yum --plan /tmp/plan.json")
    )
    assert (outcome.report["provider"], list(outcome.difference)) == (host.provider, ["alpha"])


def test_doctor(host):
    shown = host.sh(f"pkgbatch doctor --provider {host.provider}")
    assert f"manager:      {host.provider} " in shown
    assert "no trouble found" in shown
    assert "all can be read" in shown
    host.sh(host.manager.add_repository("dead"))
    assert "dead" in host.pkgbatch("doctor").out.partition("repositories:")[2]


def add_plugin(host, source):
    host.write("/plugins/witness.py", source)
    host.sh("echo pluginpath=/plugins >> /etc/dnf/dnf.conf")


@pytest.mark.only("dnf")
def test_the_hosts_plugins_run(host):
    plugin = """
import dnf
class Witness(dnf.Plugin):
    name = "witness"
    def transaction(self):
        open("/tmp/seen", "w").close()
"""
    add_plugin(host, plugin)
    host.apply([state("alpha")], "--dry-run")
    assert not host.exists("/tmp/seen")
    host.apply([state("alpha")])
    assert host.exists("/tmp/seen")


@pytest.mark.only("dnf")
def test_a_crash_of_the_solver_fails_only_the_state_that_causes_it(host):
    plugin = """
import dnf, os, signal
class Fragile(dnf.Plugin):
    name = "witness"
    def resolved(self):
        if any(package.name == "bravo" for package in self.base.transaction.install_set):
            os.kill(os.getpid(), signal.SIGSEGV)
"""
    add_plugin(host, plugin)
    outcome = host.apply([state("alpha"), state("bravo"), state("charlie")])
    assert outcome.statuses == {"alpha": "changed", "bravo": "failed", "charlie": "changed"}
    assert "SIGSEGV" in outcome.comment("bravo")


@pytest.mark.only("apt", "dnf", "dnf5")
def test_the_next_batch_has_the_settings_that_a_step_left(host):
    lean = {
        "apt": "echo 'APT::Install-Recommends 0;' > /etc/apt/apt.conf.d/zz-lean",
        "rpm": "echo install_weak_deps=0 >> /etc/dnf/dnf.conf",
    }[host.manager.family]
    outcome = host.apply(
        [
            state("sociable1"),
            step("lean", lean, require=["sociable1"]),
            state("sociable2", require=["lean"]),
        ]
    )
    assert sorted(outcome.difference) == ["friend1", "sociable1", "sociable2"]
