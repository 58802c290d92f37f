import json
import os
import sys
from pathlib import Path

import pytest

import pkgbatch
from pkgbatch import PlanError, load

STEP = """
from dataclasses import dataclass
open("imported-{0}", "w").close()
print("chatter from the step")

@dataclass
class Answer:
    environment: "str"

def run(args, dry_run):
    return vars(Answer("{0}"))
"""


@pytest.fixture
def tree(write):
    for name in ("base", "qa"):
        write(f"tree/{name}/20-step.yaml", "states: [{id: s, use: greet}]")
        write(f"tree/{name}/10-own.JSON", {"states": [{"id": name, "run": "true"}]})
        write(f"tree/{name}/notes.txt", "not a layer")
        write(f"tree/{name}/steps/greet.py", STEP.format(name))
    return "tree"


def greeter(tree, *environments):
    return pkgbatch.apply(load(tree=tree, env=environments)).state("s").changes["environment"]


def test_an_environment_uses_its_own_layers_and_steps_only(tree):
    assert [state.id for state in load(tree=tree, env="qa").states] == ["qa", "s"]
    assert greeter(tree, "qa") == "qa"
    assert not Path("imported-base").exists()


def test_no_run_leaves_anything_behind(tree):
    files, path = sorted(Path(tree).rglob("*")), list(sys.path)
    assert [greeter(tree), greeter(tree, "qa"), greeter(tree)] == ["base", "qa", "base"]
    assert (sorted(Path(tree).rglob("*")), sys.path) == (files, path)
    assert [
        m for m in list(sys.modules.values()) if "greet.py" in str(vars(m).get("__file__"))
    ] == []
    os.remove("tree/qa/steps/greet.py")
    with pytest.raises(PlanError, match="no custom step is named 'greet'"):
        greeter(tree, "qa")


def test_of_several_environments_the_later_wins_with_a_warning(tree, cli):
    done = cli("install", "--json", "--tree", tree, "--env", "qa", "--env", "base")
    report, warning = (
        json.loads(done.stdout),
        "the step 'greet' is defined in qa and base; base wins",
    )
    assert report["states"][1]["changes"] == {"environment": "base"}
    assert report["warnings"] == [warning]
    assert warning in done.stderr


@pytest.mark.parametrize(
    ("link", "leads_to"),
    [("qa/30.yaml", "../base/20-step.yaml"), ("qa/steps/other.py", "../../base/steps/greet.py")],
)
def test_a_link_into_another_environment_is_refused(tree, link, leads_to):
    os.symlink(leads_to, f"tree/{link}")
    with pytest.raises(PlanError, match="leads into the environment 'base'"):
        load(tree=tree, env="qa")


def test_an_environment_that_is_a_link_to_another_is_refused(tree):
    os.symlink("base", "tree/prod")
    with pytest.raises(PlanError, match="leads into the environment 'base'"):
        load(tree=tree, env="prod")
    assert greeter(tree, "base") == "base"


def test_an_include_may_reach_a_shared_file_and_no_other_environment(tree, write):
    write("tree/qa/30.yaml", "include: ../common.yaml")
    write("tree/common.yaml", "packages: a")
    assert load(tree=tree, env="qa").states[-1].id == "packages"
    write("tree/common.yaml", "include: base/10-own.JSON")
    with pytest.raises(PlanError, match=r"common.yaml:1: .* leads into the environment 'base'"):
        load(tree=tree, env="qa")


@pytest.mark.parametrize("name", ["qb", "../tree/base", ".", ""])
def test_an_environment_is_a_directory_of_the_tree(tree, name):
    with pytest.raises(PlanError, match="no environment"):
        load(tree=tree, env=[name])


def test_a_plain_plan_finds_steps_beside_it(tree):
    assert pkgbatch.apply(load("tree/qa/20-step.yaml")).state("s").changes == {"environment": "qa"}


def test_each_of_two_plain_plans_runs_its_own_step_of_one_name(write):
    for name in "ab":
        write(f"{name}/steps/conf.py", f"def run(args, dry_run): return {{'from': '{name}'}}")
    plan = load(*(write(f"{n}/p.json", {"states": [{"id": n, "use": "conf"}]}) for n in "ab"))
    assert [r.changes for r in pkgbatch.apply(plan).states] == [{"from": "a"}, {"from": "b"}]


def test_a_loaded_state_means_the_same_outside_its_plan(tree, write):
    write("sub/p.yaml", "states: [{id: where, run: pwd}]")
    states = [*load("sub/p.yaml").states, *load(tree=tree, env="qa").states]
    report = pkgbatch.apply(pkgbatch.Plan(states=[s for s in states if s.id in ("where", "s")]))
    assert report.state("where").output == os.path.abspath("sub")
    assert report.state("s").changes == {"environment": "qa"}
