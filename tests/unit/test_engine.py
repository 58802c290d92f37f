import json
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

import pkgbatch
from pkgbatch import Plan, Report, events
from pkgbatch.providers import Commit
from tests.support.fake import FakeProvider
from tests.support.plans import state, step


def apply(*states, provider=None, **options):
    return pkgbatch.apply(Plan(states=states), provider=provider or FakeProvider(), **options)


def statuses(report):
    return [result.status for result in report.states]


def test_a_few_bad_states_among_500_cost_few_solver_runs():
    provider = FakeProvider(unsolvable=["p7", "p123", "p499"], rivals=[("p20", "p300")])
    report = apply(*(state(f"p{n}") for n in range(500)), provider=provider)
    assert [result.id for result in report.states if not result.ok] == [
        "p7",
        "p123",
        "p300",
        "p499",
    ]
    assert "conflicts with the state 'p20'" in report.state("p300").comment
    assert len(provider.commits) == 1
    assert provider.solves < 100


def test_a_provider_that_claims_success_is_not_believed():
    class Liar(FakeProvider):
        def commit(self):
            self.commits.append([])
            return Commit(started=True)

    provider = Liar()
    report = apply(state("a"), provider=provider)
    assert (statuses(report), report.state("a").changes) == (["failed"], {})
    assert len(provider.commits) == 2


def test_gates_are_evaluated_only_once_requisites_allow(tmp_path):
    witness = tmp_path / "witness"
    report = apply(
        step("fails", "false"),
        state("a", require=["fails"], onlyif=f"touch {witness}"),
        state("b", unless="true"),
    )
    assert statuses(report) == ["failed", "blocked", "unchanged"]
    assert not witness.exists()


@pytest.mark.parametrize("gate", ["no-such-command", "/dev/null"])
def test_a_gate_that_could_not_run_warns(gate):
    report = apply(state("a", onlyif=gate), state("b", onlyif="false"))
    assert statuses(report) == ["unchanged", "unchanged"]
    (warning,) = report.warnings
    assert warning.startswith("the onlyif of 'a' exited with 12")
    assert gate in warning


def test_a_hung_gate_is_named_and_times_out(monkeypatch):
    monkeypatch.setattr("pkgbatch.engine.commands.SLOW_SECONDS", 0.1)
    seen = []
    result = apply(state("a", unless="sleep 60", timeout=0.5), on_event=seen.append).state("a")
    assert (result.reason, result.comment) == ("error", "unless timed out after 0.5 s")
    assert seen[0] == events.Notice("waiting: the unless of 'a' is still running")


def test_a_stop_ends_the_search_for_bad_states():
    provider = FakeProvider(unsolvable=[f"p{n}" for n in range(0, 100, 2)])
    stop = Mock(is_set=lambda: provider.solves >= 3)
    report = apply(*(state(f"p{n}") for n in range(100)), provider=provider, stop=stop)
    assert (provider.solves, provider.commits) == (3, [])
    assert {result.reason for result in report.states} == {"interrupted"}


def test_a_dry_run_works_with_a_provider_that_cannot_pretend():
    provider = FakeProvider()
    states = [state("a"), state("again", "a", require=["a"]), state("b", require=["again"])]
    report = apply(*states, provider=provider, dry_run=True)
    assert (statuses(report), provider.commits) == (["changed", "unchanged", "changed"], [])


def test_a_string_goes_to_the_shell_and_a_list_does_not(tmp_path):
    report = apply(
        step("shell", "echo $GREETING; pwd", env={"GREETING": "hello"}, cwd=str(tmp_path)),
        step("list", ["echo", "$HOME; true"]),
        step("missing", ["/no/such/program"]),
    )
    assert [result.output for result in report.states] == [f"hello\n{tmp_path}", "$HOME; true", ""]
    assert "could not start" in report.state("missing").comment


def test_output_is_bounded_printable_and_free_of_credentials():
    noise = "head -c 5000000 /dev/zero; "
    noise += r"printf ' \033[2J https://me:secret@host/x?token=secret'; exit 3"
    result = apply(step("s", noise)).state("s")
    assert result.output.endswith(r"\x1b[2J https://***@host/x?***")
    assert len(result.output) < 10_000
    assert "exited with 3" in result.comment


def test_a_step_may_leave_a_daemon_behind():
    assert apply(step("s", "sleep 5 & echo started", timeout=3)).state("s").output == "started"


def test_the_callers_own_steps():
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


def test_an_unknown_custom_step_is_refused_before_anything_runs():
    provider = FakeProvider()
    with pytest.raises(pkgbatch.PlanError, match="did you mean 'greet'"):
        apply(state("a"), {"id": "s", "use": "great"}, provider=provider, steps={"greet": dict})
    assert (provider.commits, provider.closed) == ([], True)


def test_events_come_in_order():
    seen = []
    apply(state("a"), step("s", watch=["a"]), on_event=seen.append)
    assert [type(event) for event in seen] == [
        events.BatchStarted,
        events.StateFinished,
        events.StepStarted,
        events.StateFinished,
    ]
    assert seen[2].watched_changes == ("a",)


def test_a_stop_ends_the_running_step_and_starts_nothing():
    stop = threading.Event()

    def stop_soon(event):
        if isinstance(event, events.StepStarted):
            threading.Timer(0.1, stop.set).start()

    report = apply(step("long", "sleep 60"), state("a"), stop=stop, on_event=stop_soon)
    assert (statuses(report), report.errors) == (["failed", "blocked"], ["the run was interrupted"])


def test_a_dry_run_runs_no_command_and_says_what_is_uncertain(tmp_path):
    provider = FakeProvider()
    report = apply(
        state("certain"),
        step("s", f"touch {tmp_path}/ran"),
        state("after", require=["s"]),
        step("gated", require=["certain"], onlyif="false"),
        provider=provider,
        dry_run=True,
    )
    assert [result.uncertain for result in report.states] == [False, False, True, True]
    assert statuses(report) == ["changed", "changed", "changed", "unchanged"]
    assert (provider.commits, list(tmp_path.iterdir())) == ([], [])


def test_a_stored_report_of_format_1_opens_whole():
    text = (Path(__file__).parents[1] / "data" / "report-format-1.json").read_text()
    report = Report.model_validate_json(text)
    assert report.model_dump(mode="json", exclude_unset=True) == json.loads(text)
    assert report.state("tools").changes["jq"].new == "1.6-2.1"


def test_everything_exported_can_be_imported():
    assert [name for name in pkgbatch.__all__ if not hasattr(pkgbatch, name)] == []
    assert not hasattr(pkgbatch, "Nothing")
