"""Starting the right worker, with the host's plugins."""

import json

import pytest

from tests.support.plans import state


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
    assert f"manager:    {host.provider} " in shown
    assert "no trouble found" in shown


@pytest.mark.only("dnf")
def test_the_hosts_plugins_run(host):
    plugin = """
import dnf
class Witness(dnf.Plugin):
    name = "witness"
    def transaction(self):
        open("/tmp/seen", "w").close()
"""
    host.write("/plugins/witness.py", plugin)
    host.sh("echo pluginpath=/plugins >> /etc/dnf/dnf.conf")
    host.apply([state("alpha")], "--dry-run")
    assert not host.exists("/tmp/seen")
    host.apply([state("alpha")])
    assert host.exists("/tmp/seen")
