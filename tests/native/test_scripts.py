"""What package scripts run under: variables, services and answers."""

import pytest

from tests.support.plans import pin, state

POLICY = "/usr/sbin/policy-rc.d"


def witnessed(host):
    return [host.sh(f"cat /tmp/witness{n}").split(" ") for n in (1, 2, 3)]


def test_a_states_variables_reach_its_scripts_and_no_neighbours(host):
    host.have("witness3")
    word = {"env": {"WORD": "$(mine)"}}
    states = [state("witness1", **word), state("alpha", **word), state("witness2")]
    host.converge([state("witness3", ensure="removed"), *states], transactions=2)
    assert [word for word, _ in witnessed(host)] == ["$(mine)", "", ""]


@pytest.mark.only("apt")
@pytest.mark.parametrize("own_policy", [False, True])
def test_services_are_held_back_for_one_state_alone(host, own_policy):
    host.sh(f"rm -f {POLICY}; printf '#!/bin/sh\\nexit 104\\n' > /tmp/own; chmod +x /tmp/own")
    host.sh(f"ln -s /tmp/own {POLICY}" if own_policy else "true")
    before = host.run(f"ls -l {POLICY}*")
    states = [state("witness1", start_services=False), state("witness2"), state("witness3")]
    host.converge(states, transactions=2)
    usual = "104\n" if own_policy else "0\n"
    assert [code for _, code in witnessed(host)] == ["101\n", usual, usual]
    assert host.run(f"ls -l {POLICY}*") == before


@pytest.mark.only("apt")
def test_the_hosts_policy_holds_after_a_kill_and_is_back_after_the_next_run(host):
    host.sh(f"printf '#!/bin/sh\\nexit 104\\n' > {POLICY}; chmod +x {POLICY}")
    before = host.sh(f"md5sum {POLICY}*")
    command = host.command([state("slow", pin("slow", "2.0"), start_services=False)])
    host.sh(f"{command} >/dev/null 2>&1 &")
    host.wait_until("[ -e /tmp/waiting ]")
    host.sh("pkill -KILL -f 'bin/pkgbatc[h]|workers/launch[.]py|dpk[g]'; touch /tmp/go")
    assert host.run(f"{POLICY} nginx start").code == 104
    assert host.apply([state("slow")]).report["ok"]
    assert host.sh(f"md5sum {POLICY}*") == before


def test_answers_reach_a_script_and_a_password_reaches_no_report(host):
    def asking(colour):
        secret = {"type": "password", "value": "hunter2"}
        return [state("curious", debconf={"curious/colour": colour, "curious/word": secret})]

    if not host.apt:
        host.converge([{**asking("red")[0], "packages": ["alpha"]}])
        return
    assert host.converge(asking("red")).states["curious"]["reconfigured"] == []
    assert host.sh("cat /tmp/told") == "red hunter2\n"
    again = host.converge(asking("blue"), transactions=0)
    assert (again.comment("curious"), host.sh("cat /tmp/told")) == (
        "reconfigured curious",
        "blue hunter2\n",
    )
    for _ in range(2):  # an answer that failed is not taken for given
        failed = host.apply(asking("none"))
        assert (failed.reason("curious"), "none ***" in failed.comment("curious")) == (
            "script",
            True,
        )
    assert "hunter2" not in f"{failed}{failed.err}" + host.sh(
        "cat /var/log/apt/* /var/log/dpkg.log"
    )
