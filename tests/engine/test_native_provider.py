"""The built-in provider starts, replaces and ends its workers, which are in memory here."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import pkgbatch
from pkgbatch.engine.context import Context
from pkgbatch.protocol.records import Transcript
from pkgbatch.providers import ProviderError, bootstrap, managers, native
from pkgbatch.providers.process import MissingBindings
from pkgbatch.providers.scratch import Scratch
from tests.support.memory_locks import LockingProvider
from tests.support.plans import reasons, state, statuses

_OF_THE_PROCESS = ("folders", "temporary")


class Workers:
    """It stands in for `WorkerProcess`, and keeps the operations that each worker was asked."""

    def __init__(self, machine):
        self.machine = machine
        self.started = []
        self.has_bindings = True
        self.fatal = None
        """A worker dies when its solver meets this name."""

    def __call__(self, _interpreter, _module, environment, *_details):
        self.environment = dict(environment)
        self.started.append(Worker(self))
        return self.started[-1]

    def calls(self, operation):
        return [given for w in self.started for name, given in w.calls if name == operation]


class Worker:
    def __init__(self, workers):
        self.alive = True
        self.calls = []
        self._workers = workers
        self._manager = LockingProvider(workers.machine)

    def warm_up(self, operation):
        self.calls.append((operation, {}))

    def call(self, operation, arguments, observer, *, abandonable):
        assert self.alive
        self.calls.append((operation, arguments))
        if not self._workers.has_bindings:
            raise MissingBindings("no module named apt_pkg")
        targets = [want.target for want in arguments.get("wants", ())]
        if operation in ("survey", "solve") and self._workers.fatal in targets:
            self.alive = False
            raise ProviderError("the package manager's worker was killed by SIGSEGV")
        if operation == "pretend":
            self._manager.pretend()
            self._workers.machine = self._manager.machine
            return {"DATABASE": "a copy"}
        if operation == "download":
            Path(arguments["folder"], "fetched").write_text(arguments["url"])
            return f"{arguments['folder']}/fetched"
        fixed = {"describe": "apt 1", "tidy": [], "remounts_usr": True, "clean": None}
        fixed |= {"prefetch": None, "load_and_prefetch": None, "sizes": {}}
        fixed |= {"transcript": Transcript("scripts spoke")}
        if operation in fixed:
            return fixed[operation]
        own = {name: value for name, value in arguments.items() if name not in _OF_THE_PROCESS}
        return getattr(self._manager, operation)(**own)

    def close(self):
        self.alive = False


@pytest.fixture
def workers(machine, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(native, "WorkerProcess", workers := Workers(machine))
    monkeypatch.setattr(managers.PackageManager, "interpreters", lambda _: iter(["python3"]))
    monkeypatch.setattr(bootstrap, "host_manager", lambda: managers.APT)
    # The workers here change nothing real, so any user may stand for root.
    monkeypatch.setattr(native, "os", SimpleNamespace(**{**vars(os), "geteuid": lambda: 0}))
    return workers


def create(**options):
    return pkgbatch.providers.create("apt", systemd_scope=False, **options)


def run(*states, provider=None, **options):
    return pkgbatch.apply(pkgbatch.Plan(states=states), provider=provider or create(), **options)


def test_each_transaction_has_a_worker_of_its_own_and_none_outlives_the_run(workers, machine):
    report = run(state("app", hold=True), state("alpha", require=["app"], mark="auto"))
    assert (statuses(report), machine.held) == (["changed", "changed"], {"app"})
    commits = [[name for name, _ in worker.calls].count("commit") for worker in workers.started]
    assert (sum(commits), max(commits), machine.automatic) == (2, 1, {"alpha", "lib"})
    assert not any(worker.alive for worker in workers.started)
    assert pkgbatch.find_run().output == {1: "scripts spoke", 2: "scripts spoke"}


def test_the_options_and_the_settings_reach_the_worker(workers):
    run(state("alpha", recommends=False), provider=create(best=True), decompress=False, clean=True)
    (load,) = workers.calls("load")
    assert (load["scope"].options.recommends, load["scope"].best) == (False, True)
    assert not load["scope"].decompress
    assert workers.calls("clean") == [{"command": "apt-get"}]


def test_a_state_that_kills_the_worker_fails_alone_and_the_next_worker_catches_up(workers, machine):
    workers.fatal = "bravo"
    report = run(state("alpha"), state("bravo"), state("charlie"))
    assert (reasons(report), machine.commits) == ({"bravo": "error"}, [["alpha", "charlie"]])
    assert "SIGSEGV" in report.state("bravo").comment
    assert machine.refreshes == 0


def test_a_lock_is_made_and_obeyed_through_the_workers(workers, machine):
    plan = pkgbatch.Plan(states=[state("app")])
    locked = pkgbatch.lock(plan, provider=create())
    assert (len(locked.packages), machine.versions) == (2, {})
    assert workers.environment == {"DATABASE": "a copy"}
    workers.machine = machine
    assert run(state("app"), locked=locked).ok
    assert workers.calls("load")[-1]["scope"].pins == (("app", "1"), ("lib", "3"))


def test_a_download_is_copied_out_of_the_download_users_reach_and_goes_with_the_run(workers):
    provider = create()
    provider.start(Context())
    path = Path(provider.download("https://example.org/a.deb", verified=True))
    (lent,) = (given["folder"] for given in workers.calls("download"))
    assert (path.read_text(), os.listdir(lent)) == ("https://example.org/a.deb", [])
    provider.close()
    assert not path.exists()


def test_a_background_job_ends_with_the_run_and_a_stranger_of_its_id_does_not(workers):
    scratch = Scratch()
    jobs = Path(scratch.folders().jobs)
    program = f"""
import fcntl, os, time
fcntl.lockf(lock := open(f"{jobs}/{{os.getpid()}}", "w"), fcntl.LOCK_EX)
print(flush=True)
time.sleep(60)
"""
    start = partial(subprocess.Popen, start_new_session=True, stdout=subprocess.PIPE)
    with start([sys.executable, "-c", program]) as job, start(["sleep", "60"]) as stranger:
        job.stdout.readline()
        (jobs / str(stranger.pid)).touch()
        scratch.remove()
        stranger.terminate()
    assert (job.returncode, stranger.returncode) == (-signal.SIGKILL, -signal.SIGTERM)


@pytest.mark.parametrize(
    ("makes", "message"), [(dict, "does not make a Provider"), (lambda: 1 / 0, "cannot be loaded")]
)
def test_a_broken_plugin_is_a_start_error(monkeypatch, makes, message):
    entry = SimpleNamespace(load=lambda: makes)
    monkeypatch.setattr("pkgbatch.providers.registry.third_party", lambda: {"odd": entry})
    with pytest.raises(pkgbatch.StartError, match=message):
        pkgbatch.providers.create("odd")


def test_a_run_needs_root_and_a_dry_run_does_not(workers, monkeypatch):
    monkeypatch.setattr(native.os, "geteuid", lambda: 1000)
    with pytest.raises(pkgbatch.StartError, match="needs root"):
        run(state("alpha"))
    assert statuses(run(state("alpha"), dry_run=True)) == ["changed"]


def test_a_host_without_room_for_a_folder_fails_the_state(workers, monkeypatch):
    def refuse():
        raise OSError("no space left")

    monkeypatch.setattr("pkgbatch.filesystem.leftovers.private_folder", refuse)
    assert "no space left" in run(state("alpha")).state("alpha").comment


@pytest.fixture
def apt_get(workers, machine, monkeypatch):
    """The bindings are missing. `apt-get install` fails with each of these outputs, then works."""
    failures = []
    workers.has_bindings = False

    def run_command(command):
        if command[0] == "dpkg-query":
            listing = "".join(f"installed {n} {v}\n" for n, v in machine.versions.items())
            return subprocess.CompletedProcess(command, 0, listing)
        if "install" in command and failures:
            return subprocess.CompletedProcess(command, 100, failures.pop())
        if "install" in command:
            workers.has_bindings = True
            machine.have("alpha")
        return subprocess.CompletedProcess(command, 0, "")

    monkeypatch.setattr(bootstrap, "_run", run_command)
    return failures


@pytest.mark.parametrize(
    ("options", "cure"),
    [({}, "apt-get install -y python3-apt"), ({"bootstrap": True, "dry_run": True}, "--dry-run")],
)
def test_missing_bindings_are_installed_only_on_request(apt_get, options, cure):
    with pytest.raises(pkgbatch.StartError, match=cure):
        run(state("alpha"), **options)


def test_what_came_with_the_bindings_is_credited_to_the_state_that_names_it(apt_get):
    apt_get.append("E: Could not get lock /var/lib/dpkg/lock")
    result = run(state("alpha"), bootstrap=True).state("alpha")
    assert (result.changes, result.transaction) == (
        {"alpha": pkgbatch.Change(old="", new="1")},
        None,
    )


def test_bindings_that_cannot_be_installed_stop_the_run_with_the_managers_words(apt_get):
    apt_get.append("E: Unable to locate package python3-apt")
    with pytest.raises(pkgbatch.StartError, match="Unable to locate"):
        run(state("alpha"), bootstrap=True)
