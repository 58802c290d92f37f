"""`history` and `undo`."""

import json

import pytest

from containers.images import ROOT
from containers.packages import Fixture
from tests.support.plans import gone, new, pin, state, step

FOLDER = "/var/lib/pkgbatch/history"


def runs(host):
    return json.loads(host.pkgbatch("history", "--json").out)


def kill_in_its_script(host):
    host.wait_until("[ -e /tmp/waiting ]")
    host.sh("pkill -KILL -f 'bin/pkgbatc[h]|workers/launch[.]py|dpk[g]'; touch /tmp/go; sleep 0.3")


def test_a_run_is_recorded_with_what_its_scripts_printed_and_no_secret(host):
    states = [state("chatterer", env={"API_TOKEN": "swordfish"})]
    assert host.converge(states).report["run"] == 1
    host.apply([state("nowhere")])
    assert [(run["id"], run["report"]["ok"]) for run in runs(host)] == [(1, True), (2, False)]
    assert "chatterer says ***" in host.pkgbatch("history", "1").out
    assert host.sh(f"stat -c %a {FOLDER} {FOLDER}/*1.json").split() == ["700", "600"]
    if host.apt:
        log = host.sh("cat /var/log/apt/term.log")
        assert log.index("Log started") < log.index("chatterer says") < log.index("Log ended")


def test_a_new_configuration_file_is_mentioned(host):
    host.have("configured=1.0-1")
    host.write("/etc/configured.conf", "mine")
    outcome = host.apply([state("alpha"), state("configured", ensure="latest")])
    ending = "dpkg-dist" if host.apt else "rpmnew"
    assert f"/etc/configured.conf.{ending}" in outcome.comment("configured")
    assert "configured.conf" not in outcome.comment("alpha")


def test_undo_restores_versions_holds_and_marks_and_can_be_undone(host):
    if host.lacks_holds():
        return
    host.have("app", "multi=1.0-1", "twin-a", "golf")
    host.native("hold", "multi")
    before = host.snapshot()
    states = [
        *(state("multi", ensure="latest", hold=True), state("libx", pin("libx", "1.0"))),
        *(state("sociable1", hold=True), state("twins", "twin-a", "twin-b", ensure="removed")),
        *(state("golf", mark="auto"), step("told")),
    ]
    assert host.apply(states).report["ok"]
    after = host.snapshot()
    predicted = host.undo("--dry-run")
    outcome = host.undo()
    assert (outcome.code, outcome.transactions, host.snapshot()) == (0, 1, before), outcome
    assert predicted.essentials() == outcome.essentials()
    assert "cannot undo what was done by told" in outcome.comment("undo 1")
    assert (host.undo().code, host.snapshot()) == (0, after)


def test_undo_refuses_and_changes_nothing(host):
    host.apply([state("libx", pin("libx", "1.0")), state("alpha")])
    host.have("app")
    assert host.undo().reason("undo 1") == "would_remove"
    host.have("libx=2.0-1")
    outcome = host.undo()
    assert (outcome.reason("undo 1"), outcome.difference, len(runs(host))) == ("drift", {}, 1)
    assert host.pkgbatch("undo", "7").code == 2


@pytest.mark.long
def test_a_bare_undo_does_not_guess(host):
    host.apply([state("alpha")])
    for states, flags in (([state("alhpa")], []), ([state("bravo")], ["--no-history"])):
        host.apply(states, *flags)
        before, done = host.snapshot(), host.pkgbatch("undo")
        assert (done.code, "`undo 1`" in done.err, host.snapshot()) == (2, True, before), done
    assert host.undo("1").difference == {"alpha": gone()}


@pytest.mark.long
@pytest.mark.only("apt", "dnf", "dnf5")
def test_a_killed_undo_is_finished_by_its_number(host):
    host.sh("touch /tmp/go")
    host.have("slow=2.0-1")
    before = host.snapshot()
    host.apply([state("alpha"), state("slow", "slow=1.0-1")])
    host.sh(f"rm /tmp/go /tmp/waiting; pkgbatch undo --provider {host.provider} >/dev/null 2>&1 &")
    kill_in_its_script(host)
    done = host.pkgbatch("undo")
    assert (done.code, "unfinished undo of run 1" in done.err) == (2, True), done
    if not host.apt:  # rpm has left both versions, and only the operator may erase one.
        assert "rpm -e slow-1.0-1.noarch" in host.undo("1").comment("undo 1")
        host.sh("rpm -e slow-1.0-1.noarch")
    outcome = host.undo("1")
    assert (outcome.code, host.snapshot()) == (0, before), outcome


def test_undo_takes_no_dependency_that_a_later_run_asked_for(host):
    host.apply([state("app")])
    host.apply([state("libx")])
    outcome = host.undo("1")
    assert (outcome.reason("undo 1"), outcome.difference) == ("drift", {})
    assert (host.undo("2").code, "libx" in host.automatic()) == (0, True)
    assert host.undo("1").difference == {"app": gone(), "libx": gone("2.0-1")}


@pytest.mark.long
def test_undo_of_an_upgrade_that_made_a_dependency_wanted(host):
    host.apply([state("app"), state("libx", "libx=1.0-1", mark="auto")])
    before = host.snapshot()
    host.apply([state("libx", "libx=2.0-1")])
    assert (host.undo().code, host.snapshot()) == (0, before)


RANGE_LOCKS = {
    "dnf": ("/etc/dnf/plugins/versionlock.list", "multi-0:1.*\n"),
    # yum's plugin knows no wildcard in a version, so it gets each version of the range.
    "yum": ("/etc/yum/pluginconf.d/versionlock.list", "0:multi-1.0-1.*\n0:multi-1.10-1.*\n"),
    "dnf5": (
        "/etc/dnf/versionlock.toml",
        'version = "1.0"\n[[packages]]\nname = "multi"\n'
        '[[packages.conditions]]\nkey = "evr"\ncomparator = "<"\nvalue = "2"\n',
    ),
}


@pytest.mark.only("dnf", "dnf5", "yum")
@pytest.mark.parametrize(
    ("installed", "ensure"),
    [
        (True, "installed"),
        pytest.param(True, "latest", marks=pytest.mark.long),
        pytest.param(False, "installed", marks=pytest.mark.long),
    ],
)
def test_undo_brings_back_a_lock_on_a_range(host, installed, ensure):
    if host.lacks_holds():
        return
    if installed:
        host.have("multi=1.0-1")
    host.write(*RANGE_LOCKS[host.provider])
    before = host.snapshot()
    assert host.apply([state("multi", ensure=ensure, hold=False)]).code == 0
    after = host.snapshot()
    assert host.undo("--dry-run").essentials() == (outcome := host.undo()).essentials()
    assert (outcome.code, host.snapshot(), before == after) == (0, before, False), outcome
    if not installed:
        assert (host.undo().code, host.snapshot(), host.undo().code) == (0, after, 0)
    host.native("upgrade" if installed else "install", "multi")
    assert host.installed()["multi"] == "1.10-1"


@pytest.mark.long
@pytest.mark.only("dnf", "dnf5", "yum")
def test_undo_of_an_install_leaves_a_lock_that_was_there_before(host):
    if host.lacks_holds():
        return
    host.write(*RANGE_LOCKS[host.provider])
    assert host.apply([state("multi")]).difference == {"multi": new("1.10-1")}
    assert host.undo().difference == {"multi": gone("1.10-1")}
    host.have("multi")
    assert host.installed()["multi"] == "1.10-1"


@pytest.mark.only("apt")
def test_undo_removes_the_protected_packages_that_the_run_brought(new_host):
    fixtures = [
        Fixture("runtime", arch="foreign", repo="own", only="apt", fields={"Protected": "yes"}),
        Fixture("footing", arch="foreign", repo="own", only="apt", essential=True),
        Fixture("game", arch="foreign", repo="own", only="apt", requires="runtime, footing"),
    ]
    host = new_host(fixtures=fixtures).subscribe("own")
    before = host.snapshot()
    assert len(host.apply([state("game", "game:i386")]).difference) == 3
    outcome = host.undo()
    assert (outcome.code, host.snapshot()) == (0, before), outcome


@pytest.mark.long
def test_a_run_of_the_last_release_can_be_undone(host):
    if host.lacks_holds():
        return
    host.have("multi=1.0-1")
    before = host.snapshot()
    host.apply([state("app"), state("multi", ensure="latest", hold=True)], "--no-history")
    record = json.loads(
        (ROOT / f"tests/data/history-{host.manager.family}/000001.json").read_text()
    )
    record["report"]["provider"] = host.provider
    host.write(f"{FOLDER}/000001.json", json.dumps(record))
    outcome = host.undo()
    assert (outcome.code, host.snapshot()) == (0, before), outcome


def test_undo_takes_a_dropped_version_from_the_cache_or_refuses(host):
    if not host.apt:
        host.set_option("keepcache=1")
    host.sh(host.manager.add_repository("monday", host.serve()))
    host.converge([state("mon-dropped")])
    host.sh("rm /etc/*/monday.repo /etc/apt/*/monday.list || true")
    host.sh(host.manager.add_repository("friday"))
    host.converge([state("mon-dropped", ensure="latest"), state("alpha")])
    kept = host.sh("find /var/cache -name 'mon-dropped*1.0-1*'").strip()
    host.sh(f"mv {kept} /tmp/kept")
    assert (host.undo().reason("undo 2"), "alpha" in host.installed()) == ("not_found", True)
    host.sh(f"mv /tmp/kept {kept}")
    assert host.undo().difference == {"mon-dropped": ("2.0-1", "1.0-1"), "alpha": gone()}


@pytest.mark.only("dnf", "dnf5", "yum")
def test_undo_of_a_kernel_leaves_the_others(host):
    host.have("kern=1-1")
    host.apply([state("kern", pin("kern", "2-1"))])
    assert host.undo().difference == {"kern": ("1-1,2-1", "1-1")}


@pytest.mark.only("apt", "dnf", "dnf5")
def test_a_killed_run_is_listed_and_undone(host):
    before = host.snapshot()
    host.sh(f"{host.command([state('alpha'), state('slow', ensure='latest')])} >/dev/null 2>&1 &")
    kill_in_its_script(host)
    assert "unfinished" in host.pkgbatch("history").out
    outcome = host.undo()
    assert (outcome.code, host.snapshot()) == (0, before), outcome


@pytest.mark.only("dnf", "dnf5")
def test_a_mark_does_not_defeat_the_native_undo(host):
    marks = host.automatic()
    host.have("app")
    host.converge([state("alpha"), state("libx", require="alpha")])
    assert host.automatic() == marks
    undone = host.run(host.manager.command("history", "undo", "last"))
    assert "alpha" not in host.installed(), undone


def test_a_history_that_cannot_be_written_only_warns(host):
    host.sh("touch /var/lib/pkgbatch")
    outcome = host.apply([state("alpha")], "--strict")
    assert (outcome.code, outcome.difference) == (0, {"alpha": new()})
    assert "cannot be recorded" in outcome.report["warnings"][0]
