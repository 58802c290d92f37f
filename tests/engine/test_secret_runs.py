"""What a run does with secrets: it reads them first, and masks them in all that it passes on."""

import os

import pytest

import pkgbatch
from pkgbatch import PlanError
from pkgbatch.protocol.records import Judgement, Standing
from tests.support.memory_sources import AskingProvider
from tests.support.plans import action, state, statuses, step

WORD = "swordfish"


def test_a_value_reaches_its_step_and_nothing_else(apply, monkeypatch, tmp_path):
    monkeypatch.setenv("GIVEN", WORD)
    (tmp_path / "key").write_text("horse battery\nstaple key\n")
    env = {"A": {"from_env": "GIVEN"}, "B": {"from_file": str(tmp_path / "key")}, "C": "zq7x"}
    halves = 'printf "%.5s" "$A"; sleep 0.05; printf "%s\\n" "${A#?????}"; sleep 0.05'
    script = f'echo "$A $B $C" > got; {halves}; echo "$B" $C; exit 1'
    events, lines = [], []

    def fails(_args, _dry_run):
        raise ValueError(os.environ["GIVEN"])

    report = apply(
        step("call", script, env=env, cwd=str(tmp_path)),
        step("neighbour", 'echo "${GIVEN-unset}"; cat got', cwd=str(tmp_path)),
        step("gated", onlyif='echo "$A"; exit 127', env=env),
        step("broken", unless='echo "$A"; exit 126', env=env),
        step("absent", [f"/no/{WORD}"]),
        action("returns"),
        action("fails"),
        steps={"returns": lambda *_: {"said": [os.environ["GIVEN"]]}, "fails": fails},
        on_event=events.append,
        on_output=lambda _id, line: lines.append(line),
    )
    assert (tmp_path / "got").read_text() == f"{WORD} horse battery\nstaple key zq7x\n"
    assert (report.state("call").output, lines[0]) == ("***\n*** ***", "***")
    assert report.state("neighbour").output == "unset\n*** *** ***"
    assert report.warnings[0].endswith("as when a command is missing: ***")
    told = repr([report, events, lines, pkgbatch.find_run()])
    assert [part for part in ("sword", "fish", "battery", "staple", "zq7x") if part in told] == []


def test_a_gate_is_not_quoted(apply):
    report = apply(step("gated", onlyif=f"no-such-tool --password {WORD} 2>/dev/null"))
    assert report.warnings[0].endswith("as when a command is missing")


def test_a_secret_at_the_limit_of_a_steps_output_is_not_cut(apply):
    script = 'echo "$A"; head -c 7990 /dev/zero | tr "\\0" .'
    report = apply(step("long", script, env={"A": "one two three four five"}))
    assert report.state("long").output == "***\n" + "." * 7990


def test_names_versions_and_ordinary_variables_stay_true(apply, tmp_path):
    env = {"NAME": "alpha", "WHERE": str(tmp_path), "HOME": "/home/me", "LC_TIME": "en_DK"}
    report = apply(
        step("show", "echo $NAME $HOME $LC_TIME", env=env),
        step("done", creates=str(tmp_path)),
        state("alpha"),
    )
    assert report.state("show").output == "*** /home/me en_DK"
    assert report.state("done").comment == f"{tmp_path} exists"
    assert report.state("alpha").comment == "installed alpha"
    assert list(pkgbatch.find_run().packages) == list(report.state("alpha").changes) == ["alpha"]


@pytest.mark.parametrize(
    ("source", "contents", "cause"),
    [
        ({"from_env": "NOT_SET"}, b"", "the variable 'NOT_SET' is not set"),
        ({"from_env": "EMPTY"}, b"", "the variable 'EMPTY' is empty"),
        ({"from_file": "missing"}, b"", "'missing' cannot be read: No such file"),
        ({"from_file": "."}, b"", "is not a regular file"),
        ({"from_file": "token"}, b"\n", "is empty"),
        ({"from_file": "token"}, b"swordfish \n", "ends in a space"),
        ({"from_file": "token"}, b"swordfish\xff", "is not text"),
        ({"from_file": "token"}, b"swordfish\nmore", "must be one line"),
        pytest.param({"from_file": "token"}, b"x" * 70_000, "over the limit of 64 KiB", id="big"),
    ],
)
def test_no_state_runs_if_a_secret_cannot_be_read(
    machine, provider, monkeypatch, tmp_path, source, contents, cause
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EMPTY", "")
    (tmp_path / "token").write_bytes(contents)
    states = [step("first", "touch ran"), state("alpha", debconf={"alpha/word": source})]
    with pytest.raises(PlanError, match=f"state 'alpha': debconf.alpha/word.*{cause}") as raised:
        pkgbatch.apply(pkgbatch.Plan(states=states), provider=provider)
    assert WORD not in str(raised.value)
    assert (machine.commits, (tmp_path / "ran").exists()) == ([], False)


def test_a_file_is_read_once_in_each_run(machine, tmp_path):
    token, colours = tmp_path / "token", {}
    answer = {"alpha/colour": {"from_file": str(token)}}
    states = [step("tidy", f"rm {token}"), state("alpha", debconf=answer, require="tidy")]
    plan = pkgbatch.Plan(states=states)
    for colour in ("red", "blue"):
        token.write_text(colour)
        report = pkgbatch.apply(plan, provider=AskingProvider(machine, colours))
        assert (statuses(report), colours) == (["changed", "changed"], {"alpha": colour})


def test_a_password_that_only_its_template_shows_is_masked_in_earlier_output_too(
    machine, monkeypatch
):
    provider = AskingProvider(machine, {"alpha": "blue"})
    judgement = Judgement([Standing("met", ["alpha"])], passwords=["alpha/colour"])
    monkeypatch.setattr(provider, "judge_answers", lambda *_, **__: judgement)
    asking = state("alpha", debconf={"alpha/colour": WORD}, require="early")
    plan = pkgbatch.Plan(states=[step("early", f"echo {WORD}"), asking])
    report = pkgbatch.apply(plan, provider=provider)
    assert report.state("early").output == pkgbatch.find_run().report.state("early").output == "***"
