"""Around the commit: other processes, signals and crashes."""

import json

import pytest

from containers.podman import Done
from tests.support.plans import new, once, pin, state, step

LOCKS = {
    "apt": [
        "/var/lib/dpkg/lock-frontend",
        "/var/lib/dpkg/lock",
        "/var/cache/apt/archives/lock",
        "/var/lib/apt/lists/lock",
    ],
    "dnf": [
        "/var/lib/dnf/rpmdb_lock.pid",
        "/var/cache/dnf/metadata_lock.pid",
        "/var/lib/rpm/.rpm.lock",
    ],
    "dnf5": [
        "/run/dnf/rpmtransaction.lock",
        "/var/lib/dnf/system-repo.lock",
        "/var/lib/rpm/.rpm.lock",
    ],
    "yum": ["/var/run/yum.pid", "/var/lib/rpm/.rpm.lock"],
}

SLOW = [
    state("slow", pin("slow", "2.0")),
    state("alpha"),
    once("later", require=["slow"]),
    state("bravo", require=["later"]),
]


class Background:
    """A run in a session of its own, as under a shell or a service manager."""

    def __init__(self, host, states, name="run"):
        self.host, self.base = host, f"/tmp/{name}"
        command = host.command(states, plan=f"{self.base}.json")
        inner = f"echo $$ > {self.base}.pid; exec {command} > {self.base}.out 2> {self.base}.err"
        host.sh(f"(setsid -w sh -c '{inner}' && echo 0 || echo $?) > {self.base}.code 2>&1 &")
        host.wait_until(f"[ -s {self.base}.pid ]")
        self.pid = int(host.sh(f"cat {self.base}.pid"))

    def worker(self):
        return int(self.host.sh(f"pgrep -o -P {self.pid}"))

    def finish(self):
        self.host.wait_until(f"grep -q '^[0-9]' {self.base}.code")
        code, out, err = (
            self.host.sh(f"cat {self.base}.{part}") for part in ("code", "out", "err")
        )
        return Done(int(code.split()[-1]), out, err)


def in_mid_transaction(host, states=SLOW):
    run = Background(host, states)
    host.wait_until("[ -e /tmp/waiting ]")
    return run


@pytest.mark.parametrize(("earlier", "workers"), [([], 2), (["slow=1.0-1"], 1)])
def test_the_next_worker_starts_early_unless_a_package_is_being_replaced(host, earlier, workers):
    if earlier:
        host.have(*earlier)
    run = in_mid_transaction(host)
    assert int(host.sh(f"pgrep -c -P {run.pid}")) == workers
    host.sh("touch /tmp/go")
    assert run.finish().code == 0
    assert "bravo" in host.installed()
    assert host.run("pgrep -f 'workers/launch[.]py'").out == ""


def test_each_lock_is_waited_for_and_its_holder_named(host):
    for path in LOCKS[host.provider]:
        pid = host.hold_lock(path)
        done = host.run(host.command([state("alpha", refresh=True)], "--lock-timeout", "0.5"))
        host.sh(f"kill {pid}")
        result = json.loads(done.out)["states"][0]
        comment = result["comment"]
        assert (done.code, result["reason"]) == (1, "locked"), path
        assert "timed out" in comment, path
        assert f"python (pid {pid})" in comment, path
        assert f"pid {pid}" in done.err, path
    assert "alpha" not in host.installed()


def test_the_run_goes_on_when_the_lock_is_freed(host):
    pid = host.hold_lock(LOCKS[host.provider][0])
    run = Background(host, [state("alpha")])
    host.wait_until("grep -q waiting /tmp/run.err")
    host.sh(f"kill {pid}")
    assert run.finish().code == 0
    assert "alpha" in host.installed()


def test_a_converged_run_waits_for_no_lock(host):
    host.have("alpha")
    host.hold_lock(LOCKS[host.provider][0])
    assert host.apply([state("alpha")], "--lock-timeout", "0").report["ok"]


def test_a_signal_ends_the_wait_for_a_lock(host):
    host.hold_lock(LOCKS[host.provider][0])
    run = Background(host, [state("alpha")])
    host.wait_until("grep -q waiting /tmp/run.err")
    host.sh(f"kill {run.pid}")
    assert "interrupted" in json.loads(run.finish().out)["states"][0]["comment"]


def test_two_runs_at_once_both_converge_and_credit_each_change_once(host):
    first = in_mid_transaction(host)
    second = Background(host, [state("alpha"), state("charlie")], name="second")
    host.wait_until("grep -q waiting /tmp/second.err")
    host.sh("touch /tmp/go")
    reports = [json.loads(run.finish().out) for run in (first, second)]
    assert [report["ok"] for report in reports] == [True, True]
    credited = [name for report in reports for s in report["states"] for name in s["changes"]]
    assert sorted(credited) == ["alpha", "bravo", "charlie", "slow"]


@pytest.mark.parametrize("signal", ["-INT -{pid}", "-TERM {pid}", "-TERM -{pid}"])
def test_a_signal_lets_the_transaction_finish_and_starts_nothing(host, signal):
    def interrupted():
        run = in_mid_transaction(host)
        host.sh(f"kill {signal.format(pid=run.pid)}; sleep 0.3")
        assert "a running transaction will finish" in host.sh("cat /tmp/run.err")
        host.sh("touch /tmp/go")
        return run.finish()

    outcome = host.observe(interrupted)
    assert (outcome.code, outcome.report["ok"]) == (1, False)
    assert outcome.statuses == {
        "slow": "changed",
        "alpha": "changed",
        "later": "blocked",
        "bravo": "blocked",
    }
    assert (
        outcome.credited()
        == sorted(outcome.difference.items())
        == [("alpha", new()), ("slow", new("2.0-1"))]
    )


def converges_afterwards(host):
    outcome = host.apply(SLOW, balanced=False)
    assert outcome.report["ok"], outcome
    assert {"slow", "alpha", "bravo"} <= host.installed().keys()
    assert host.apply(SLOW).report["warnings"] == []
    return outcome


def test_the_transaction_outlives_pkgbatch(host):
    run = in_mid_transaction(host)
    worker = run.worker()
    host.sh(f"kill -KILL {run.pid}; touch /tmp/go")
    host.wait_until(f"[ ! -e /proc/{worker} ]")
    assert converges_afterwards(host).statuses["slow"] == "unchanged"


def test_a_dead_worker_is_a_reported_failure(host):
    def crashed():
        run = in_mid_transaction(host)
        host.sh(f"kill -KILL {run.worker()}; sleep 0.3; touch /tmp/go")
        return run.finish()

    outcome = host.observe(crashed)
    assert (outcome.code, outcome.report["ok"]) == (1, False)
    assert "SIGKILL" in outcome.report["errors"][0]
    assert outcome.credited() == sorted(outcome.difference.items())
    converges_afterwards(host)


def kill_everything(host, states=SLOW):
    run = in_mid_transaction(host, states)
    worker = run.worker()
    host.sh(f"kill -KILL {run.pid}; pkill -KILL --session {worker}; sleep 0.3; touch /tmp/go")


def test_after_everything_is_killed_the_next_run_converges(host):
    kill_everything(host)
    before = host.installed()
    outcome = converges_afterwards(host)
    assert [name for name, _ in outcome.credited()] == sorted(
        host.installed().keys() - before.keys()
    )


@pytest.mark.only("apt")
@pytest.mark.parametrize("name", ["needs-slow-unpacker", "likes-slow-unpacker"])
@pytest.mark.parametrize("journal", [True, False])
def test_a_dependency_that_was_killed_while_it_unpacked_is_finished(host, name, journal):
    kill_everything(host, [state(name)])
    if not journal:  # the operator did what apt-get told them to
        host.run("dpkg --configure -a")
    assert host.apply([state(name), state("alpha")], balanced=False).report["ok"]
    assert host.sh("dpkg --audit") == ""
    assert "slow-unpacker" in host.manager.automatic(host) & host.installed().keys()


@pytest.mark.only("apt")
def test_a_run_with_no_work_of_its_own_finishes_an_interrupted_one(host):
    host.have("bravo")
    kill_everything(host)
    assert host.apply([state("bravo")], balanced=False).report["ok"]
    assert host.sh("dpkg --audit") == ""


@pytest.mark.only("dnf")
@pytest.mark.parametrize("berkeley", [True, False])
def test_a_worker_that_may_have_a_berkeley_database_open_is_not_killed(host, berkeley):
    host.sh(host.manager.add_repository("main", host.serve("--drop 1 --stall 2 --only alpha")))
    if berkeley:
        host.sh("touch /var/lib/rpm/Packages")
    run = Background(host, [state("alpha")])
    host.wait_until("grep -q dropped /tmp/mirror.log")
    host.sh(f"kill {run.pid}")
    assert json.loads(run.finish().out)["states"][0]["reason"] == "interrupted"
    spared = berkeley or host.exists("/var/lib/rpm/Packages")
    assert bool(host.requests("GET .*alpha")) == spared


@pytest.mark.only("dnf", "dnf5", "yum")
def test_duplicates_of_a_killed_upgrade_come_with_the_command_that_mends_them(host):
    host.have("slow=1.0-1")
    kill_everything(host)
    outcome = host.apply(SLOW)
    assert outcome.statuses["slow"] == "failed"
    host.sh(outcome.comment("slow").split("`")[1])
    converges_afterwards(host)


@pytest.mark.only("apt")
def test_a_killed_dpkg_is_not_taken_for_success(host):
    run = in_mid_transaction(host)
    host.sh(f"pkill -KILL --session {run.worker()} --exact dpkg; touch /tmp/go")
    report, installed = json.loads(run.finish().out), host.installed()
    for result in report["states"][:2]:
        assert (result["status"] == "changed") == (result["id"] in installed), report
    converges_afterwards(host)


def test_a_steps_timeout_ends_its_process_group(host):
    outcome = host.apply(
        [step("hang", "trap '' TERM; sleep 300 & sleep 300", timeout=0.3), state("alpha")]
    )
    assert outcome.statuses == {"hang": "failed", "alpha": "changed"}
    assert host.run("pgrep -x sleep").out == ""
