"""`history` and `undo`."""

import json

import pytest

from tests.support.plans import gone, new, pin, state, step

FOLDER = "/var/lib/pkgbatch/history"


def runs(host):
    return json.loads(host.pkgbatch("history", "--json").out)


def test_a_run_is_recorded_with_what_its_scripts_printed_and_no_secret(host):
    states = [state("chatty", env={"API_TOKEN": "swordfish"})]
    assert host.converge(states).report["run"] == 1
    host.apply([state("nowhere")])
    assert [(run["id"], run["report"]["ok"]) for run in runs(host)] == [(1, True), (2, False)]
    assert "chatty says ***" in host.pkgbatch("history", "1").out
    assert host.sh(f"stat -c %a {FOLDER} {FOLDER}/*1.json").split() == ["700", "600"]
    if host.apt:
        log = host.sh("cat /var/log/apt/term.log")
        assert log.index("Log started") < log.index("chatty says") < log.index("Log ended")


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
    assert "cannot undo the steps and repositories told" in outcome.comment("undo 1")
    assert (host.undo().code, host.snapshot()) == (0, after)


def test_undo_refuses_and_changes_nothing(host):
    host.apply([state("libx", pin("libx", "1.0")), state("alpha")])
    host.have("app")
    assert host.undo().reason("undo 1") == "would_remove"
    host.have("libx=2.0-1")
    outcome = host.undo()
    assert (outcome.reason("undo 1"), outcome.difference, len(runs(host))) == ("drift", {}, 1)
    assert host.pkgbatch("undo", "7").code == 2


def test_undo_takes_a_dropped_version_from_the_cache_or_refuses(host):
    root, main = host.serve(), "/etc/yum.conf" if host.provider == "yum" else "/etc/dnf/dnf.conf"
    host.sh(f"[ -s {main} ] || echo [main] > {main}; echo keepcache=1 >> {main}")
    host.sh(host.manager.add_repository("monday", root))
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
    host.wait_until("[ -e /tmp/waiting ]")
    host.sh("pkill -KILL -f 'bin/pkgbatc[h]|workers/launch[.]py|dpk[g]'; touch /tmp/go; sleep 0.3")
    assert "unfinished" in host.pkgbatch("history").out
    outcome = host.undo()
    assert (outcome.code, host.snapshot()) == (0, before), outcome


@pytest.mark.only("dnf", "dnf5")
def test_a_mark_does_not_defeat_the_native_undo(host):
    host.have("app")
    host.converge([state("alpha"), state("libx", require="alpha")])
    assert host.automatic() == set()
    undone = host.run(host.manager.command("history", "undo", "last"))
    assert "alpha" not in host.installed(), undone


def test_a_history_that_cannot_be_written_only_warns(host):
    host.sh("touch /var/lib/pkgbatch")
    outcome = host.apply([state("alpha")], "--strict")
    assert (outcome.code, outcome.difference) == (0, {"alpha": new()})
    assert "cannot be recorded" in outcome.report["warnings"][0]
