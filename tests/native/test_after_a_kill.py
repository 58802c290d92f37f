"""What a killed run has put aside or promised is restored or removed by the next."""

import json

import pytest

from containers.packages import Fixture
from tests.support.catalogue import WAIT
from tests.support.kills import Killed, until
from tests.support.plans import once, pin, state

POLICY = "/usr/sbin/policy-rc.d"
IN_A_SCRIPT = until("[ -e /tmp/waiting ]")
SLOW = state("slow", pin("slow", "2.0"))
OURS = "find /etc /usr/sbin /var/tmp /var/lib /var/cache -maxdepth 3 -name '*pkgbatch[-.]*'"

SEEN = 'echo "$1 $TOKEN" >> /tmp/seen'
LUA = "-p <lua>"
FIXTURES = [
    Fixture("keyed-lib", repo="keyed", scripts={"post": "echo ran >> /tmp/lib"}),
    Fixture("keyed", repo="keyed", requires="keyed-lib", scripts={"post": f"{WAIT}\n{SEEN}"}),
    Fixture("sour", repo="keyed", scripts={"post": f"{WAIT}\necho $TOKEN is no good; exit 1"}),
    Fixture(
        "ending",
        repo="keyed",
        only="rpm",
        scripts={
            "post": WAIT,
            f"posttrans {LUA}": 'f = io.open("/tmp/ended", "w"); f:write(arg[2]); f:close()',
        },
    ),
]
KEYED = state("keyed", env={"TOKEN": "hunter2"})


@pytest.fixture
def keyed(new_host):
    return new_host(fixtures=FIXTURES).subscribe("keyed")


def kill_in_a_script(host, states):
    Killed(host, host.command(states), IN_A_SCRIPT).wait_for_survivors()
    host.sh("touch /tmp/go")


@pytest.mark.parametrize("plan", ["same", pytest.param("other", marks=pytest.mark.long)])
def test_a_package_is_finished_with_its_states_variables(keyed, plan):
    host = keyed
    kill_in_a_script(host, [KEYED])
    holders = "grep -rls hunter2 /etc /run /var/tmp /var/lib/pkgbatch* /var/log"
    assert host.sh(f"{holders} | xargs stat -c '%a %U'") == "600 root\n"
    assert host.apply([KEYED if plan == "same" else state("alpha")], balanced=False).report["ok"]
    assert host.sh("cat /tmp/seen") == f"{'configure' if host.apt else 1} hunter2\n"
    assert (host.sh("cat /tmp/lib"), "keyed-lib" in host.automatic()) == ("ran\n", True)
    assert (host.run(holders).out, host.sh(OURS)) == ("", "")


@pytest.mark.long
def test_a_script_that_fails_when_it_is_finished_fails_the_run(keyed):
    kill_in_a_script(keyed, [state("sour", env={"TOKEN": "hunter2"})])
    outcome = keyed.apply([state("alpha")], balanced=False)
    assert not outcome.report["ok"]
    assert "is no good" in repr(outcome)
    assert "hunter2" not in repr(outcome) + outcome.err


@pytest.mark.long
@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_script_for_the_end_of_the_transaction_is_run_too(keyed):
    kill_in_a_script(keyed, [state("ending")])
    assert keyed.pkgbatch("check", "--plan", "/tmp/plan.json").code == 1
    assert not keyed.exists("/tmp/ended")
    assert keyed.apply([state("ending")]).report["ok"]
    assert keyed.sh("cat /tmp/ended") == "1"


@pytest.mark.long
@pytest.mark.only("apt")
def test_the_variables_are_dropped_once_the_admin_has_finished_their_package(keyed):
    kill_in_a_script(keyed, [state("keyed", env={"WORD": "hunter2"})])
    keyed.sh(f"dpkg --configure -a; dpkg --unpack {keyed.file('witness1', repo='main')}")
    assert keyed.apply([state("keyed")], balanced=False).report["ok"]
    assert keyed.sh("cat /tmp/witness1").startswith(" ")


EDITS = {
    "appends": (f"echo '# more' >> {POLICY}", 104),
    "deletes": (f"rm {POLICY}", 104),
    "replaces": (f"printf '#!/bin/sh\\nexit 103\\n' > {POLICY}", 103),
}


@pytest.mark.only("apt")
@pytest.mark.parametrize(
    "edit",
    [pytest.param(edit, marks=() if edit == "appends" else pytest.mark.long) for edit in EDITS],
)
def test_the_admins_policy_survives_an_edit_after_a_kill(host, edit):
    host.sh(f"printf '#!/bin/sh\\nexit 104\\n' > {POLICY}; chmod +x {POLICY}")
    quiet = [{**SLOW, "start_services": False}, state("witness1", start_services=False)]
    kill_in_a_script(host, quiet[:1])
    command, verdict = EDITS[edit]
    host.sh(command)
    outcome = host.apply(quiet, balanced=False)
    assert (outcome.report["ok"], host.sh("cat /tmp/witness1")) == (True, " 101\n")
    assert host.run(f"{POLICY} nginx start").code == verdict
    original = POLICY if edit == "deletes" else f"{POLICY}.pkgbatch-old"
    assert host.sh(f"grep -l 'exit 104' {POLICY}*").split() == [original]
    assert any("pkgbatch-old" in w for w in outcome.report["warnings"]) == (edit != "deletes")


def stalled_mirror(host):
    """It holds the first request for bravo for longer than any test waits."""
    root = host.serve("--drop 1 --stall 150 --only bravo")
    host.sh(host.manager.add_repository("main", root))
    if host.provider != "apt":
        host.sh("sed -i '/^baseurl/a timeout=150' /etc/yum.repos.d/*.repo")
    return until("grep -q dropped /tmp/mirror.log")


def test_a_download_stops_with_its_client_and_a_converged_run_clears_up(host):
    host.have("alpha")
    stalled = stalled_mirror(host)
    host.write("/etc/apt/apt.conf.d/patient", "Acquire::http::Timeout 150;")
    Killed(host, host.command([state("bravo")]), stalled, everything=False).wait_for_survivors()
    assert (host.requests("GET .*bravo"), "bravo" in host.installed()) == (0, False)
    assert host.sh(OURS)
    assert host.apply([state("alpha")], "--lock-timeout", "0").statuses == {"alpha": "unchanged"}
    assert host.sh(OURS) == ""
    assert host.apply([state("bravo")], "--lock-timeout", "0").report["ok"]


@pytest.mark.long
@pytest.mark.only("dnf")
def test_a_worker_that_may_have_a_berkeley_database_open_stops_too(host):
    host.sh("touch /var/lib/rpm/Packages")
    stalled = stalled_mirror(host)
    Killed(host, host.command([state("bravo")]), stalled, everything=False).wait_for_survivors()
    assert host.requests("GET .*bravo") == 0


@pytest.mark.long
@pytest.mark.only("apt", "dnf", "dnf5")
def test_the_downloader_stops_and_the_commit_goes_on_undisturbed_by_another_run(host):
    host.have("alpha")
    stalled = stalled_mirror(host)
    states = [SLOW, once("later", require=["slow"]), state("bravo", require=["later"])]
    killed = Killed(host, host.command(states), f"{stalled}; {IN_A_SCRIPT}", everything=False)
    killed.wait_for_survivors(process_groups=1)
    before = host.sh(OURS)
    assert host.apply([state("alpha")], "--lock-timeout", "0", balanced=False).report["ok"]
    assert "/var/tmp/" in before
    assert host.sh(OURS) == before
    host.sh("touch /tmp/go")
    killed.wait_for_survivors()
    assert ("slow" in host.installed(), host.requests("GET .*bravo")) == (True, 0)


@pytest.mark.parametrize("holder", ["pkgbatch", pytest.param("native", marks=pytest.mark.long)])
def test_clean_waits_for_another_transaction(host, holder):
    host.have("alpha")
    host.sh(host.manager.add_repository("main", host.serve()))
    host.native("refresh")
    ours = host.command([SLOW], plan="/tmp/first.json")
    native = host.manager.command("install", "slow")
    host.sh(f"({ours if holder == 'pkgbatch' else native}; echo $? > /tmp/code) >/tmp/out 2>&1 &")
    host.sh(IN_A_SCRIPT, timeout=60)
    archive = "$(find /var/cache -name 'slow*.deb' -o -name 'slow*.rpm')"
    assert host.exists(f'"{archive}"')
    done = host.run(host.command([state("alpha")], "--clean", "--lock-timeout", "0.3"))
    assert (done.code, "waiting for a lock" in done.out) == (1, True), done
    assert host.exists(f'"{archive}"')
    host.sh("touch /tmp/go")
    assert host.apply([state("alpha")], "--clean", balanced=False).report["ok"]
    host.wait_until("[ -s /tmp/code ]")
    assert (host.sh("cat /tmp/code"), host.exists(f'"{archive}"')) == ("0\n", False)


@pytest.mark.long
def test_another_user_does_not_take_a_running_transaction_for_a_killed_one(keyed):
    keyed.have("alpha")
    keyed.write("/tmp/alpha.json", json.dumps({"packages": ["alpha"]}))
    nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups env HOME=/nonexistent"
    check = f"{nobody} pkgbatch check --provider {keyed.provider} --plan /tmp/alpha.json"
    killed = Killed(keyed, keyed.command([KEYED]), IN_A_SCRIPT, everything=False)
    meanwhile = keyed.run(check)
    keyed.sh("touch /tmp/go")
    killed.wait_for_survivors()
    assert meanwhile.code == 0, meanwhile


@pytest.mark.only("apt")
def test_scripts_that_are_run_again_leak_nothing(new_host):
    telling = '. /usr/share/debconf/confmodule; db_get teller/word; echo "$TOKEN $RET" >&2; exit 1'
    scripts = {"pre": WAIT, "post": telling, "postun": "true"}
    control = {"templates": "Template: teller/word\nType: password\nDescription: word"}
    teller = Fixture("teller", repo="keyed", only="apt", scripts=scripts, control=control)
    host = new_host(fixtures=[teller]).subscribe("keyed")
    states = [state("teller", env={"TOKEN": "hunter2"}, debconf={"teller/word": "hunter3"})]
    kill_in_a_script(host, states)
    for plan in (states, [state("alpha")], [state("teller")]):
        assert "hunter" not in repr(host.apply(plan, balanced=False))
    assert "***" in host.sh("cat /var/log/apt/term.log")
    assert host.run("grep -rl hunter /var/log /var/lib/pkgbatch").out == ""
