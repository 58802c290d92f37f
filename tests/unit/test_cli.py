import json
import os
import pty
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

import pkgbatch
from tests.support.plans import state, step

ROLES = """\
states:
  - {id: web, packages: [nginx], require: [tools]}
  - {id: tools, packages: [jq], recommends: false}
  - {id: configure, run: ./configure, require: web}
  - {id: modules, packages: [nginx-extras, jq], onchanges: configure}
"""
HOSTILE = '[bold]x[/] "; <b>&amp; \\N \x1b[2J\nchanged'


def test_version(cli_process):
    assert cli_process("--version").stdout == f"pkgbatch {pkgbatch.__version__}\n"


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["install"],
        ["install", "--plan", "missing.json"],
        ["install", "--plan", "-", "--env", "qa"],
        ["install", "--plan", "-", "--provider", "pacman"],
        ["install", "--plan", "-", "--lock-timeout", "nan"],
        ["install", "jq", "--colour"],
        ["install", "--plan", ""],
        ["plan", "jq", "--why", "jq", "--format", "dot"],
        ["undo", "yesterday"],
        ["history", "1", "2"],
    ],
)
def test_bad_usage_exits_2(cli, arguments):
    done = cli(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "error:" in done.stderr


def test_schema_prints_the_schema(cli):
    assert json.loads(cli("schema").stdout) == pkgbatch.plan_schema()


def test_validate_counts_the_states_and_shows_warnings(write, cli):
    done = cli("validate", "--plan", write("p.yaml", "states: [{id: a, packages: a, without: b}]"))
    assert done.stdout == "The plan is valid: 1 state.\n"
    assert done.stderr == "warning: p.yaml:1: without: the state does not inherit 'b'\n"


def test_plain_output_and_exit_codes(cli):
    done = cli(
        "install",
        "--plan",
        "-",
        stdin=json.dumps({"states": [step("a"), step("b", "echo no; false")]}),
    )
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "changed   a: ran",
        "failed    b: the command exited with 1: no",
        "1 changed, 1 failed; 0 transactions",
    ]


def test_a_closed_pipe_does_not_abandon_the_plan(write, cli_process):
    write("p.json", {"states": [step("a", "sleep 0.2"), step("b", "touch done")]})
    command = f"{sys.executable} -m pkgbatch install --plan p.json | true"
    assert subprocess.run(command, shell=True, capture_output=True, check=True).stderr == b""
    assert os.path.exists("done")


def test_plan_explains_each_batch(write, cli):
    assert cli("plan", "--plan", write("p.yaml", ROLES)).stdout.splitlines() == [
        "batch 1",
        "  tools: jq",
        "batch 2: web waits for tools (require)",
        "  web: nginx",
        "step configure",
        "batch 3: modules waits for configure (onchanges), which waits for web (require)",
        "  modules: nginx-extras, jq (subject to onchanges)",
        "3 transactions at most, against 3 at one per state",
    ]
    explained = json.loads(cli("plan", "--plan", "p.yaml", "--json").stdout)
    assert explained["batches"][2]["chain"] == ["modules", "configure", "web"]
    assert explained["states"][0]["packages"] == [{"name": "nginx", "origin": "p.yaml:2"}]


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ({"recommends": False}, "recommends is false here and the host's default before"),
        ({"from_repo": "sid"}, "from_repo is sid here and the host's default before"),
        ({"batch": False}, "b has batch: false"),
    ],
)
def test_plan_names_the_option_that_parts_two_batches(cli, option, reason):
    plan = json.dumps({"states": [state("a"), state("b", **option)]})
    assert f"batch 2: {reason}\n" in cli("plan", "--plan", "-", stdin=plan).stdout


def test_plan_says_who_asked_for_a_package(write, cli):
    assert cli("plan", "--plan", write("p.yaml", ROLES), "--why", "jq").stdout.splitlines() == [
        "p.yaml:3: state 'tools' wants jq installed",
        "p.yaml:5: state 'modules' wants jq installed",
    ]
    assert "did you mean 'nginx'" in cli("plan", "--plan", "p.yaml", "--why", "ngnix").stdout


def test_an_id_stays_text_in_every_drawing(write, cli):
    write("p.json", {"states": [state(HOSTILE, "a"), step("s", require=[HOSTILE])]})
    dot = cli("plan", "--plan", "p.json", "--format", "dot").stdout
    svg = subprocess.run(
        ["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True
    ).stdout
    labels = [element.text for element in ET.fromstring(svg).findall(".//{*}text")]
    assert sorted(labels) == [r'[bold]x[/] "; <b>&amp; \N \x1b[2J\nchanged', "a", "batch 1", "s"]
    mermaid = cli("plan", "--plan", "p.json", "--format", "mermaid").stdout.splitlines()
    assert mermaid[2].startswith('    s0["#91;bold#93;x#91;/#93; #34;#59; #60;b#62;')
    assert mermaid[3:] == ["  end", '  s1(["s"])', "  s0 --> s1"]


def on_a_terminal(**environment):
    ours, theirs = pty.openpty()
    kept = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    command = [sys.executable, "-m", "pkgbatch", "install", "--plan", "p.json"]
    with subprocess.Popen(
        command, stdout=theirs, env={**kept, "TERM": "xterm", "COLUMNS": "200", **environment}
    ):
        os.close(theirs)
        shown = b""
        while True:
            try:
                shown += os.read(ours, 4096)
            except OSError:
                os.close(ours)
                return shown.decode()


def test_a_terminal_gets_colour_and_never_a_plans_markup_or_escapes(write, cli_process):
    write("p.json", {"states": [step(HOSTILE)]})
    shown = on_a_terminal()
    assert "\x1b[32mchanged" in shown
    assert "[bold]x[/]" in shown
    assert "\x1b[2J" not in shown
    assert "\x1b[32m" not in on_a_terminal(NO_COLOR="1")


def test_a_third_party_provider_is_found_by_entry_point(write, cli, monkeypatch, tmp_path):
    write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    write(
        "site/acme-1.dist-info/entry_points.txt",
        "[pkgbatch.providers]\nacme = tests.released.plugin:Shelf\n",
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    report = json.loads(
        cli("install", "--json", "--provider", "acme", "--plan", "-", stdin="packages: a").stdout
    )
    assert (report["provider"], report["states"][0]["changes"]) == (
        "shelf",
        {"a": {"old": "", "new": "1"}},
    )


def test_the_command_does_not_look_for_pydantics_plugins():
    program = "import sys, pkgbatch.cli.main as cli; cli.main(['plan', 'jq']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert ("pydantic" in loaded, "importlib.metadata" in loaded) == (True, False)


def test_the_worker_can_start_before_the_heavy_imports(cli_process):
    program = "import sys, pkgbatch.cli.main, pkgbatch.cli.subcommands.run_states"
    program += ", pkgbatch.cli.subcommands.show_packages"
    program += "; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert {"logging", "pydantic", "rich", "yaml"}.isdisjoint(loaded.split())


@pytest.mark.parametrize(
    ("redirection", "code", "message"),
    [
        ("--json >/dev/full", 1, "No space left"),
        (">/dev/full", 1, "No space"),
        (">&-", 3, "closed"),
    ],
)
def test_a_report_that_cannot_be_written_is_a_failure(
    write, cli_process, redirection, code, message
):
    write("p.json", {"states": [step("a")]})
    command = f"{sys.executable} -m pkgbatch install --plan p.json {redirection}"
    done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (code, 1)
    assert message in done.stderr


def test_closed_input_and_error_streams_do_no_harm(write, cli_process):
    write("p.json", {"states": [step("a", "echo said")]})
    command = f"{sys.executable} -m pkgbatch install --json --plan p.json <&- 2>&-"
    assert json.loads(subprocess.check_output(command, shell=True))["states"][0]["output"] == "said"


def test_quiet_verbose_and_a_report_beside_the_display(write, cli):
    write("p.json", {"states": [step("a", "echo said", unless="test -e done")]})
    assert "said" not in cli("install", "--plan", "p.json").stdout
    assert "said" in cli("install", "--plan", "p.json", "--verbose", "--report", "done").stdout
    with open("done") as report:
        assert json.load(report)["states"][0]["output"] == "said"
    assert cli("install", "--plan", "p.json", "--quiet").stdout == ""


def test_a_report_that_has_no_place_stops_the_run_before_it_starts(write, cli):
    write("p.json", {"states": [step("a", "touch ran")]})
    done = cli("install", "--plan", "p.json", "--report", "nowhere/r.json")
    assert (done.returncode, os.path.exists("ran")) == (2, False)


def test_a_terminal_shows_a_steps_output_as_it_runs_and_failures_last(write, cli_process):
    write("p.json", {"states": [step("bad", "false"), step("slow", "echo working; sleep 0.5")]})
    shown = on_a_terminal(NO_COLOR="1")
    assert shown.index("running slow: working") < shown.index("ran") < shown.index("exited with 1")


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("instal jq", "did you mean 'install'?"),
        ("purge jq", "write `pkgbatch remove --purge`"),
        ("install jq --dryrun", "did you mean '--dry-run'?"),
        ("remove jq --autoremove", "`{id: tidy, autoremove: true}`"),
        ("install jq -s", "write --dry-run"),
        ("upgrade nginx", "`ensure: latest`"),
        ("upgrade --exclude a b", "an --exclude of its own"),
        ("plan jq --set major", "write NAME=VALUE"),
    ],
)
def test_a_slip_on_the_command_line_gets_the_words_to_type(cli, words, hint):
    done = cli(*words.split())
    assert (done.returncode, hint in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("purge: true", "write `ensure: purged`"),
        ("ensure: present", "for present, write installed"),
        ("ensure: 1.6", "a version goes in the item"),
        ("state: absent", "write `ensure: removed`"),
        ("install_recommends: no", "write recommends"),
        ("vars: {a: b}", "it goes at the top of the file"),
    ],
)
def test_another_engines_key_gets_the_one_to_write(cli, key, hint):
    done = cli("validate", "--plan=-", stdin=f"states: [{{id: a, packages: [a], {key}}}]")
    assert (done.returncode, hint in done.stderr) == (2, True), done.stderr
