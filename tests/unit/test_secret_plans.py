"""Secrets in plan files and in models: where they come from, and what never shows them."""

import codecs
import json
import traceback

import jsonschema
import pytest
from pydantic import ValidationError

import pkgbatch
from pkgbatch import PackageState, Plan, PlanError, Step
from tests.support.plans import state, step

WORD = "swordfish"
LITERALS = [
    state("db", env={"ANY": WORD, "TZ": "UTC"}, debconf={"db/phrase": WORD}),
    step("call", env={"ANY": WORD}, require=["db"]),
    state("other", env={"ANY": f"{WORD}2"}),
]
REFERENCES = [
    state(
        "db",
        env={"A": {"from_env": "NOT_SET"}},
        debconf={
            "db/a": {"from_file": "missing"},
            "db/b": {"value": {"from_env": "NOT_SET"}},
            "db/c": {"from_env": "NOT_SET", "type": "string"},
        },
    ),
    step("call", env={"A": {"from_file": "missing"}}),
]


def whole_chain(error):
    """What a logger may write of an exception, even of the causes that it suppresses."""
    told = [repr(error), *traceback.format_exception(type(error), error, None)]
    return "".join(told) + (whole_chain(error.__context__) if error.__context__ else "")


def test_a_plan_shows_no_value():
    plan = Plan(states=LITERALS)
    shown = [repr(plan), str(plan), repr(plan.model_dump()), plan.model_dump_json()]
    shown += [repr(pkgbatch.preview(plan)), repr(list(plan.states[0]))]
    assert [text for text in shown if WORD in text] == []
    assert plan.states[0].env["ANY"].reveal() == WORD


def test_a_dump_loads_whole_or_not_at_all():
    plan = Plan(states=LITERALS)
    assert Plan.model_validate(plan.model_dump()) == plan
    assert Plan.model_validate_json(plan.model_dump_json(context={"reveal": True})) == plan
    with pytest.raises(ValidationError, match="was left out when the plan was dumped"):
        Plan.model_validate_json(plan.model_dump_json())


def test_references_survive_a_dump_to_another_folder(write, tmp_path):
    plan = pkgbatch.load(write("a/plan.json", {"states": REFERENCES}))
    dumped = plan.model_dump(mode="json", exclude_defaults=True, by_alias=True)
    assert pkgbatch.load(write("b/plan.json", dumped)) == plan
    assert plan.inputs == ("a/plan.json", str(tmp_path / "a/missing"))
    assert [a.type for a in plan.states[0].debconf.values()] == ["password", "password", "string"]


def test_the_schema_takes_references():
    validator = jsonschema.Draft7Validator(pkgbatch.plan_schema())
    assert validator.is_valid({"states": REFERENCES})
    for wrong in ({}, {"from_env": "A", "from_file": "b"}, {"from_vault": "a"}):
        assert not validator.is_valid({"states": [step("call", env={"A": wrong})]})
        assert not validator.is_valid({"states": [state("db", debconf={"db/a": wrong})]})


def test_commands_that_only_read_a_plan_need_no_secret_and_show_none(write, cli):
    plan = write("plan.json", {"states": [*LITERALS, {**REFERENCES[1], "id": "kept"}]})
    for words in (["validate"], ["plan"], ["plan", "--format", "json"], ["plan", "--why", "db"]):
        done = cli(*words, "--plan", plan)
        assert (done.returncode, WORD in done.stdout + done.stderr) == (0, False)


def test_a_later_layer_replaces_a_source_and_each_file_is_beside_its_layer(write):
    first = {"A": {"from_env": "NOT_SET"}, "B": {"from_file": "token"}}
    write("one/token", "first")
    write("two/token", "second")
    plan = pkgbatch.load(
        write("one/plan.json", {"states": [step("call", env=first)]}),
        write("two/plan.json", {"states": [{"id": "call", "env": {"A": {"from_file": "token"}}}]}),
    )
    assert [value.reveal() for value in plan.states[0].env.values()] == ["second", "first"]


def test_a_run_on_the_command_line_shows_no_secret(write, cli, tmp_path):
    env = {"MYSQL_PWD": WORD, "PIN": {"from_file": write("pin", "zq7x\n")}}
    say = "echo $MYSQL_PWD $PIN"
    states = [step("fine", say, env=env), step("bad", f"{say}; false", env=env)]
    plan = write("plan.json", {"states": states})
    runs = [cli("install", "--plan", plan, "--verbose", "--report", "report"), cli("history", "1")]
    for told in (*(run.stdout + run.stderr for run in runs), (tmp_path / "report").read_text()):
        assert ("*** ***" in told, WORD in told, "zq7x" in told) == (True, False, False)


@pytest.mark.parametrize(
    "saved",
    [
        b" a\nb",
        b" a\nb\n",
        b" a\rb\r  \r",
        b" a\r\nb\r\n\r\n",
        codecs.BOM_UTF8 + b" a\nb\n",
        " a\r\nb\r\n".encode("utf-16"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(write, saved):
    call = Step(**step("call", env={"A": {"from_file": write("token", saved)}}))
    assert call.env["A"].reveal() == " a\nb"


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (f"env: {{A: *{WORD}}}", "quote a value that starts with *"),
        (f"env: {{A: !{WORD} }}", "quote a value that starts with !"),
        (f"env: {{A: '{WORD}}}", "invalid YAML"),
        (f"env: {{A: @{WORD}}}", "invalid YAML"),
        (f"env: {{A: abc,{WORD}}}", "quote a value with a comma"),
        (f"env: {{A={WORD}}}", "the name of a variable"),
        (f"env: [A={WORD}]", "must be a mapping"),
        (f"env: {{A: {{{WORD}}}}}", "exactly one of from_env and from_file"),
        (f"env: {{A: [{WORD}]}}", "must be text"),
        (f'env: {{A: "{WORD}\\0"}}', "NUL"),
        (f"env: {{A: {{from_env: ${WORD}}}}}", "without a $"),
        ("env: {A: {from_evn: B}}", "did you mean 'from_env'"),
        ("env: {from_file: .env}", "is for one variable"),
        (f"debconf: {{a/b: abc,{WORD}}}", "quote a value with a comma"),
        (f"debconf: {{a/b: {{value: abc,{WORD}}}}}", "quote a value with a comma"),
        (f"debconf: {{a/b password {WORD}}}", "an entry has no value"),
        (f'debconf: {{a/b: "{WORD}\\n"}}', "one line"),
    ],
)
def test_a_mistake_in_yaml_is_named_without_the_value(write, written, cause):
    with pytest.raises(PlanError) as raised:
        pkgbatch.load(write("plan.yaml", f"states:\n- id: db\n  packages: db\n  {written}\n"))
    assert str(raised.value).startswith("plan.yaml:")
    assert cause in str(raised.value)
    assert WORD not in whole_chain(raised.value)


@pytest.mark.parametrize("value", [WORD, f'"{WORD}\\q"', f'"{WORD}",', f'"{WORD}\xff"'])
def test_a_mistake_in_json_is_named_without_the_value(write, value):
    text = json.dumps({"states": [step("call", env={"A": 0})]}).replace("0", value)
    with pytest.raises(PlanError, match=r"plan\.json:1: (invalid JSON|not valid)") as raised:
        pkgbatch.load(write("plan.json", text.encode("latin-1")))
    assert WORD not in whole_chain(raised.value)


@pytest.mark.parametrize(
    "build",
    [
        lambda fields: PackageState(**fields),
        lambda fields: PackageState.model_validate_json(json.dumps(fields)),
        lambda fields: Plan(states=[fields]),
        lambda fields: pkgbatch.Session().install([fields]),
    ],
)
@pytest.mark.parametrize("mistake", [{"id": None}, {"upgrade": "all"}, {"envs": {"A": WORD}}])
def test_an_error_of_pydantic_keeps_no_input(build, mistake):
    with pytest.raises(ValidationError) as raised:
        build({**LITERALS[0], **mistake})
    error = raised.value
    assert WORD not in whole_chain(error) + error.json() + repr(error.errors())
