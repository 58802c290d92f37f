"""These tests run the subcommands and the displays against the manager in memory."""

import json
import logging
import os
import pty
import re
import signal
import sys
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest

import pkgbatch
from pkgbatch.cli.arguments import SUBCOMMANDS, build_parser
from pkgbatch.cli.display.live import LiveDisplay
from pkgbatch.cli.monitoring import debug_log, display_for
from pkgbatch.events import BatchStarted, Notice, Progress, StepStarted
from pkgbatch.providers import ProviderError
from tests.support.memory import Build, Machine
from tests.support.memory_locks import LockingProvider
from tests.support.plans import state, step

LOGGER = logging.getLogger("pkgbatch.worker")


class TalkativeProvider(LockingProvider):
    def start(self, observer):
        LOGGER.debug("sent \x1b[2J\nchanged https://me:hunter2@acme.example")
        return super().start(observer)


@pytest.fixture
def machine():
    return Machine([Build("app", requires="lib"), Build("lib"), Build("bad", fault="script")])


@pytest.fixture
def run(machine, cli, write, monkeypatch, tmp_path):
    """Runs a command with the manager in memory, which is installed as a plugin."""
    write("site/memory-1.dist-info/METADATA", "Name: memory\nVersion: 1\n")
    write("site/memory-1.dist-info/entry_points.txt", "[pkgbatch.providers]\nmemory = memory:new")
    monkeypatch.syspath_prepend(tmp_path / "site")
    plugin = SimpleNamespace(new=lambda: TalkativeProvider(machine))
    monkeypatch.setitem(sys.modules, "memory", plugin)
    return lambda *words: cli(*words, "--provider=memory")


def test_check_tells_a_change_from_a_failure_and_changes_nothing(run, machine):
    assert [run("check", name).returncode for name in ("app", "nothing")] == [4, 1]
    assert machine.versions == {}
    machine.have("app", "lib")
    assert (run("check", "app").returncode, run("check", "app", "--quiet").stdout) == (0, "")


def test_a_state_with_one_package_takes_one_line(run, write):
    assert "changed   app: would install 1, with 1 dependency\nDry" in run("check", "app").stdout
    lines = run("install", "--plan", write("p.yaml", "packages: [app]"), "--verbose").stdout
    assert lines.splitlines()[1:3] == [
        "changed   packages: installed app 1",
        "            + lib 1 (dependency)",
    ]
    assert run("remove", "app", "lib").stdout.splitlines()[1:4] == [
        "changed   remove: removed app, lib",
        "            - app 1",
        "            - lib 1",
    ]


def test_remove_refuses_to_take_a_dependant_until_its_own_advice_is_followed(run, machine):
    machine.have("app", "lib")
    refusal = run("remove", "lib", "-y")
    assert (refusal.returncode, len(machine.versions)) == (1, 2)
    (option,) = re.findall(r"next: .* pass (--[\w-]+)", refusal.stdout)
    assert (run("remove", "lib", option).returncode, machine.versions) == (0, {})


@pytest.mark.parametrize("option", ["--no-recommends", "--no-install-recommends"])
def test_no_recommends_is_a_default_that_a_state_may_overrule(run, write, machine, option):
    machine.repository += [Build("a", recommends="lib"), Build("b", recommends="c"), Build("c")]
    plan = {"defaults": {"recommends": True}, "states": [state("a"), state("b", recommends=True)]}
    assert run("-y", "install", "--plan", write("p.json", plan), option).returncode == 0
    assert machine.versions.keys() == {"a", "b", "c"}


def test_a_failed_script_points_to_the_history_only_if_that_has_the_run(run):
    assert "`pkgbatch history" not in run("install", "bad", "--no-history").stdout
    assert "`pkgbatch history 1` has all" in run("install", "bad").stdout


def test_a_quiet_check_names_a_dependency_that_has_left_the_lock(run, machine):
    machine.repository.append(Build("lib", "2"))
    run("lock", "app", "--output=lock")
    machine.metadata = list(machine.repository)
    machine.have("app", "lib")
    done = run("check", "app", "--locked=lock", "--quiet")
    assert (done.returncode, "lib 1 -> 2 (dependency)" in done.stdout) == (4, True)


def test_extras_are_the_wanted_and_held_packages_that_no_state_names(run, write, machine):
    machine.repository += [Build("stray"), Build("gated"), Build("elsewhere")]
    machine.have("app", "stray", "gated", "elsewhere").have("lib", automatic=True)
    machine.held |= {"lib", "app"}
    states = [
        state("app"),
        state("gated", onlyif="false"),
        state("elsewhere", when={"arch": "z80"}),
    ]
    write("p.json", {"states": states})
    assert run("check", "--plan=p.json").returncode == 0
    done = run("check", "--plan=p.json", "--extras", "--quiet")
    assert (done.returncode, done.stdout.splitlines()[1:]) == (
        4,
        ["Wanted, but not by the plan: elsewhere, stray", "Held, but not by the plan: app, lib"],
    )
    write("p.json", run("export").stdout)
    assert run("check", "--plan=p.json", "--extras").returncode == 0


def test_history_lists_runs_and_undo_takes_one_back(run, cli, machine):
    assert cli("history").stdout == "No run has been recorded.\n"
    assert json.loads(cli("history", "--json").stdout) == []
    run("install", "app")
    assert run("undo", "--dry-run").returncode == 0
    assert machine.versions == {"app": "1", "lib": "1"}
    assert (run("undo", "1").returncode, machine.versions) == (0, {})
    run("install", "bad")

    rows = [row.split() for row in cli("history").stdout.splitlines()[1:]]
    assert [(row[0], row[3], row[4]) for row in rows] == [
        ("1", "ok", "+2"),
        ("2", "ok", "-2"),
        ("3", "failed", "bad"),
    ]
    assert [record["id"] for record in json.loads(cli("history", "--json").stdout)] == [1, 2, 3]
    assert json.loads(cli("history", "last", "--json").stdout)["id"] == 3


def test_history_shows_what_a_killed_run_had_begun(run, cli):
    run("install", "app")
    (record,) = Path(os.environ["PKGBATCH_HISTORY"]).glob("*.json")
    record.write_text(json.dumps({**json.loads(record.read_text()), "finished": False}))
    assert "It had begun these changes:\n  + app 1\n  + lib 1\n" in cli("history", "1").stdout


def test_lock_shows_what_an_upgrade_changes_and_install_obeys_the_lock(run, machine):
    assert run("lock", "app", "--output=old").stdout == "Locked 2 packages in old.\n"
    Path("new").write_text(Path("old").read_text())
    machine.repository.append(Build("lib", "2"))
    upgraded = run("lock", "app", "--output=new", "--upgrade", "--refresh=always")
    assert upgraded.stdout.splitlines() == ["- lib 1", "+ lib 2", "Locked 2 packages in new."]
    assert run("install", "app", "--locked=old", "--refresh=always").returncode == 0
    assert machine.versions == {"app": "1", "lib": "1"}


def test_a_lock_on_standard_output_is_alone_there(run):
    done = run("lock", "app", "--output=-")
    assert [package["name"] for package in json.loads(done.stdout)["packages"]] == ["app", "lib"]
    assert "Locked 2 packages" in done.stderr


def test_a_plan_that_cannot_be_locked_leaves_the_old_lock(run):
    run("lock", "app", "--output=lock")
    before = Path("lock").read_text()
    done = run("lock", "nothing", "--output=lock")
    assert (done.returncode, Path("lock").read_text()) == (1, before)
    assert "no package is named nothing" in done.stderr


def test_export_prints_a_plan_that_the_host_already_meets(run, machine):
    machine.have("app").have("lib", automatic=True)
    printed = run("export").stdout
    assert [s["packages"] for s in json.loads(printed)["states"]] == [["app"]]
    assert (run("export", "--output=host.json").stdout, Path("host.json").read_text()) == (
        "",
        printed,
    )
    assert run("check", "--plan=host.json").returncode == 0


def findings(done):
    return dict(re.findall(r"^(\w+): +(.*)", done.stdout, re.MULTILINE))


def test_the_doctor_reports_holds_and_dead_repositories_but_fails_only_on_damage(run, machine):
    machine.have("app", "lib").held.add("lib")
    machine.dead["vendor"] = "skippable"
    done = run("doctor")
    assert (done.returncode, machine.refreshes) == (0, 0)
    assert findings(done)["database"] == "2 packages; no trouble found"
    assert (findings(done)["holds"], findings(done)["repositories"]) == (
        "lib",
        "vendor answers 404",
    )
    machine.interrupted.append(Build("bad"))
    done = run("doctor")
    assert (done.returncode, findings(done)["database"]) == (
        1,
        "2 packages; interrupted; repair it",
    )


@pytest.mark.parametrize(("method", "code"), [("load", 1), ("installed", 3)])
def test_the_doctor_shows_an_error_of_the_manager(run, monkeypatch, method, code):
    def fail(*_arguments):
        raise ProviderError("line 3 is malformed")

    monkeypatch.setattr(TalkativeProvider, method, fail)
    done = run("doctor")
    assert (done.returncode, "line 3 is malformed" in done.stdout + done.stderr) == (code, True)


def test_a_signal_lets_the_running_step_finish_and_starts_no_other(cli, write):
    stop = f"kill -{signal.SIGTERM:d} {os.getpid()}"
    write("p.json", {"states": [step("first", stop), step("second", "touch ran")]})
    done = cli("install", "--plan=p.json")
    assert (done.returncode, os.path.exists("ran")) == (1, False)
    assert "stopping: a running transaction will finish first" in done.stderr


def test_a_report_that_cannot_be_saved_fails_the_run(cli, write):
    write("p.json", {"states": [step("a")]})
    done = cli("install", "--plan=p.json", "--json", "--report=/dev/full")
    (error,) = json.loads(done.stdout)["errors"]
    assert (done.returncode, "No space left" in error) == (1, True)


def test_debug_goes_with_every_subcommand_that_has_a_provider():
    for name in SUBCOMMANDS:
        words = [name, *{"lock": ["--output=x"], "remove": ["jq"]}.get(name, [])]
        arguments, unknown = build_parser().parse_known_args([*words, "--debug"])
        assert ("provider" in arguments) == (unknown == [])


def test_debug_logs_safe_lines_on_standard_error_and_only_when_asked(run):
    done = run("install", "app", "--json", "--debug")
    assert json.loads(done.stdout)["ok"]
    logged = re.findall(r"^debug: \d+\.\d{3} (.*)", done.stderr, re.MULTILINE)
    assert logged == [r"sent \x1b[2J\nchanged https://***@acme.example"]
    assert run("doctor").stderr == ""


@pytest.fixture
def terminal(monkeypatch):
    """Yields a stream to a terminal, and a function that closes it and returns what it showed."""
    for name, value in {"TERM": "xterm", "COLUMNS": "120", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    ours, theirs = pty.openpty()
    chunks = []

    def read():
        with open(ours, "rb", 0) as screen, pytest.raises(OSError, match="Input/output"):
            chunks.extend(iter(lambda: screen.read(4096), b""))

    def shown():
        stream.close()
        reader.join()
        return b"".join(chunks).decode()

    reader = Thread(target=read)
    reader.start()
    with open(theirs, "w", encoding="utf-8") as stream:
        yield stream, shown
    reader.join()


def test_the_live_display_follows_events_and_ends_with_the_failures(terminal, machine):
    stream, shown = terminal
    plan = pkgbatch.Plan(states=[state("bad"), state("app")])
    report = pkgbatch.apply(plan, provider=LockingProvider(machine))
    display = display_for(stream, "usual")
    assert isinstance(display, LiveDisplay)
    for event in (BatchStarted(("app",)), Progress("download", "lib", 0.5), StepStarted("s", ())):
        display.handle(event)
    display.show_output("s", "[red]busy")
    display.handle(Notice("waiting for a lock"))
    display.close()
    display.summarise(report.model_copy(update={"errors": ["it broke"]}))
    text = shown()
    assert "running s: [red]busy" in text
    order = [
        "solving app",
        "waiting for",
        "installed 1",
        "Next: mend",
        "error: it broke",
        "1 failed",
    ]
    assert sorted(order, key=text.index) == order


@pytest.mark.parametrize("redirected", [False, True])
def test_debug_prints_above_the_live_display_unless_it_is_redirected(
    terminal, monkeypatch, tmp_path, redirected
):
    stream, shown = terminal
    with open(tmp_path / "log", "w") as log, monkeypatch.context() as streams:
        streams.setattr(sys, "stderr", log if redirected else stream)
        with debug_log():
            display = display_for(stream, "usual")
            display.handle(StepStarted("s", ()))
            LOGGER.debug("[red]hello")
            display.close()
    erased_bar_then_line = re.search(r"\x1b\[2Kdebug: \S+ \[red\]hello\r\n", shown())
    assert bool(erased_bar_then_line) == (not redirected)
    assert ("[red]hello" in (tmp_path / "log").read_text()) == redirected
