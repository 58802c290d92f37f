"""`apply`: gates, steps, events and stopping."""

import threading
from unittest.mock import Mock

import pytest

import pkgbatch
from pkgbatch import events
from tests.support.memory import MemoryProvider
from tests.support.plans import state, statuses, step


def test_gates_are_evaluated_only_once_requisites_allow(apply, tmp_path):
    witness = tmp_path / "witness"
    report = apply(
        step("fails", "false"),
        state("alpha", require=["fails"], onlyif=f"touch {witness}"),
        state("b", unless="true"),
    )
    assert statuses(report) == ["failed", "blocked", "unchanged"]
    assert not witness.exists()


def test_a_gate_whose_command_is_missing_is_false_and_warns(apply):
    report = apply(state("alpha", onlyif="no-such-command"), state("b", onlyif="false"))
    assert statuses(report) == ["unchanged", "unchanged"]
    (warning,) = report.warnings
    assert warning.startswith("the onlyif of 'alpha' exited with 127")
    assert "no-such-command" in warning


@pytest.mark.parametrize("key", ["onlyif", "unless"])
@pytest.mark.parametrize("gate", ["/dev/null", "kill -KILL $$", "sh -c 'kill -SEGV $$'; exit $?"])
def test_a_gate_that_gives_no_answer_fails_its_state(apply, machine, key, gate):
    report = apply(state("alpha", **{key: gate}), state("bravo"))
    assert (statuses(report), machine.versions) == (["failed", "changed"], {"bravo": "1"})


def test_a_path_that_cannot_be_looked_for_fails_the_step(apply, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    report = apply(step("s", f"touch {tmp_path}/ran", creates=f"{tmp_path}/loop/file"))
    assert (statuses(report), (tmp_path / "ran").exists()) == (["failed"], False)


def test_a_hung_gate_is_named_and_times_out(apply, monkeypatch):
    monkeypatch.setattr("pkgbatch.features.steps.commands.SLOW_SECONDS", 0.1)
    seen = []
    result = apply(state("alpha", unless="sleep 60", timeout=0.5), on_event=seen.append).state(
        "alpha"
    )
    assert (result.reason, result.comment) == ("error", "unless timed out after 0.5 s")
    assert seen[0] == events.Notice("waiting: the unless of 'alpha' is still running")


def test_a_stop_ends_the_search_for_bad_states(apply, machine, provider):
    stop = Mock(is_set=lambda: provider.solves >= 3)
    report = apply(*(state(f"p{n}", "hopeless") for n in range(100)), stop=stop)
    assert (provider.solves, machine.commits) == (3, [])
    assert {result.reason for result in report.states} == {"interrupted"}


def test_a_string_goes_to_the_shell_and_a_list_does_not(apply, tmp_path):
    report = apply(
        step("shell", "echo $GREETING; pwd", env={"GREETING": "hi"}, cwd=str(tmp_path)),
        step("list", ["echo", "$HOME; true"]),
        step("missing", ["/no/such/program"]),
    )
    assert [result.output for result in report.states] == [f"hi\n{tmp_path}", "$HOME; true", ""]
    assert "could not start" in report.state("missing").comment


def test_output_is_bounded_printable_and_free_of_credentials(apply):
    noise = "head -c 5000000 /dev/zero; "
    noise += r"printf ' \033[2J https://me:secret@host/x?token=secret'; exit 3"
    result = apply(step("s", noise)).state("s")
    assert result.output.endswith(r"\x1b[2J https://***@host/x?***")
    assert len(result.output) < 10_000
    assert "exited with 3" in result.comment


def test_a_step_may_leave_a_daemon_behind(apply):
    assert apply(step("s", "sleep 5 & echo started", timeout=3)).state("s").output == "started"


def test_the_callers_own_steps(apply):
    def greet(args, dry_run):
        return {"greeted": args.pop("name"), "dry_run": dry_run}

    def fail(args, dry_run):
        raise SystemExit("no luck")

    states = [
        {"id": name, "use": name, "with": {"name": "you"}}
        for name in ("greet", "idle", "fail", "wrong")
    ]
    steps = {"greet": greet, "idle": lambda *_: {}, "fail": fail, "wrong": lambda *_: True}
    report = apply(*states, steps=steps, dry_run=True)
    assert statuses(report) == ["changed", "unchanged", "failed", "failed"]
    assert report.state("greet").changes == {"greeted": "you", "dry_run": True}
    assert "no luck" in report.state("fail").comment


def test_an_unknown_custom_step_is_refused_before_anything_runs(apply, machine, provider):
    with pytest.raises(pkgbatch.PlanError, match="did you mean 'greet'"):
        apply(state("alpha"), {"id": "s", "use": "great"}, steps={"greet": dict})
    assert (machine.commits, provider.closed) == ([], True)


def test_events_come_in_order(apply):
    seen = []
    apply(state("alpha"), step("s", watch=["alpha"]), on_event=seen.append)
    assert [type(event) for event in seen] == [
        events.BatchStarted,
        events.StateFinished,
        events.StepStarted,
        events.StateFinished,
    ]
    assert seen[2].watched_changes == ("alpha",)


def test_a_stop_ends_the_running_step_and_starts_nothing(apply):
    stop = threading.Event()

    def stop_soon(event):
        if isinstance(event, events.StepStarted):
            threading.Timer(0.1, stop.set).start()

    report = apply(step("long", "sleep 60"), state("alpha"), stop=stop, on_event=stop_soon)
    assert (statuses(report), report.errors) == (["failed", "blocked"], ["the run was interrupted"])


def test_a_plan_may_be_given_in_any_form_that_a_file_allows(machine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    machine.have("left")
    (tmp_path / "plan.yaml").write_text("packages: [alpha]")
    plans = [
        "plan.yaml",
        {"include": "plan.yaml", "packages": ["bravo"]},
        pkgbatch.Plan(packages={"install": ["multi=${v}"], "remove": ["left"]}, vars={"v": 2}),
        pkgbatch.Plan(packages=["sociable"], defaults={"recommends": False}),
    ]
    assert all(pkgbatch.apply(plan, provider=MemoryProvider(machine)).ok for plan in plans)
    assert machine.versions == {"alpha": "1", "bravo": "1", "multi": "2", "sociable": "1"}
    with pkgbatch.Session(MemoryProvider(machine)) as session:
        assert list(session.install(["charlie", "lib=2"])) == ["charlie", "lib=2"]
        assert session.run({"id": "greet", "run": "echo hello"}).output == "hello"
        assert session.run({"id": "one", "packages": "right"}).status == "changed"
