"""What package scripts run under: variables, services and answers."""

import signal

import pytest

from containers.packages import Fixture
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


def test_a_script_does_not_inherit_pythons_disregard_of_the_file_size_limit(new_host):
    scripts = {"post": "grep SigIgn /proc/self/status > /tmp/ignored"}
    host = new_host(fixtures=[Fixture("looker", repo="own", scripts=scripts)]).subscribe("own")
    host.converge([state("looker")])
    ignored = int(host.sh("cat /tmp/ignored").split()[1], 16)
    assert not ignored & 1 << (signal.SIGXFSZ - 1)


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


THEIRS = "#!/bin/sh\nexit 0 # theirs\n"
DIVERT = f"dpkg-divert --package diverts --rename --add {POLICY}"
ALTERNATIVE = f"update-alternatives --install {POLICY} policy-rc.d /usr/share/theirs 10"
START = f"""
printf '#!/bin/sh\\ntouch /tmp/started\\n' > /etc/init.d/served; chmod +x /etc/init.d/served
ln -s ../init.d/served /etc/rcS.d/S01served; invoke-rc.d served start
{POLICY} served start; echo $? > /tmp/asked
"""
BRINGERS = {
    "ships": {"files": {POLICY: THEIRS}, "scripts": {"post": f"chmod +x {POLICY}"}},
    "writes": {"scripts": {"post": f"cat > {POLICY} <<END\n{THEIRS}END\nchmod +x {POLICY}"}},
    "diverts": {"files": {POLICY: THEIRS}, "scripts": {"pre": DIVERT}},
    "selects": {"files": {"/usr/share/theirs": THEIRS}, "scripts": {"post": ALTERNATIVE}},
}
POLICIES = [
    *(Fixture(name, repo="policy", only="apt", **more) for name, more in BRINGERS.items()),
    *(
        Fixture(f"after-{name}", repo="policy", only="apt", requires=name, scripts={"post": START})
        for name in BRINGERS
    ),
]


@pytest.mark.only("apt")
@pytest.mark.parametrize(
    ("bringer", "own_policy"),
    [
        pytest.param(name, own, marks=() if (name, own) == ("ships", True) else pytest.mark.long)
        for name in BRINGERS
        for own in (False, True)
    ],
)
def test_services_are_held_back_though_a_package_brings_a_policy(new_host, bringer, own_policy):
    host = new_host(fixtures=POLICIES).subscribe("policy")
    host.sh(f"rm -f {POLICY}; mkdir -p /etc/rcS.d")
    if own_policy:
        host.sh(f"printf '#!/bin/sh\\nexit 0 # mine\\n' > {POLICY}; chmod +x {POLICY}")
    assert host.apply([state(f"after-{bringer}", start_services=False)]).report["ok"]
    assert (host.exists("/tmp/started"), host.sh("cat /tmp/asked")) == (False, "101\n")
    # update-alternatives leaves a file alone, and everything else takes its place.
    in_force = "mine" if own_policy and bringer == "selects" else "theirs"
    assert in_force in host.sh(f"cat {POLICY}")
    everything = host.sh(f"cat {POLICY}*")
    assert (everything.count("mine"), "pkgbatch" in everything) == (own_policy, False)


@pytest.mark.long
@pytest.mark.only("apt")
def test_a_policy_goes_with_its_package(new_host):
    host = new_host(fixtures=POLICIES).subscribe("policy")
    host.have("ships")
    host.converge([state("ships", ensure="removed", start_services=False)])
    assert host.run(f"ls {POLICY}*").out == ""


@pytest.mark.long
@pytest.mark.only("apt")
def test_no_policy_is_lost_if_the_admin_writes_another_after_a_kill(host):
    host.sh(f"printf '#!/bin/sh\\n# first\\n' > {POLICY}; chmod +x {POLICY}")
    command = host.command([state("slow", pin("slow", "2.0"), start_services=False)])
    host.sh(f"{command} >/dev/null 2>&1 &")
    host.wait_until("[ -e /tmp/waiting ]")
    host.sh("pkill -KILL -f 'bin/pkgbatc[h]|workers/launch[.]py|dpk[g]'; touch /tmp/go")
    host.sh(f"printf '#!/bin/sh\\n# second\\n' > {POLICY}")
    assert host.apply([state("slow", "slow", "alpha", start_services=False)]).report["ok"]
    assert host.sh(f"cat {POLICY}*").split() == [
        "#!/bin/sh",
        "#",
        "second",
        "#!/bin/sh",
        "#",
        "first",
    ]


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
