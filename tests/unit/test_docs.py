"""The documented examples are valid, and the links lead somewhere."""

import re
from typing import get_args

import jsonschema
import pytest
import yaml

from containers.images import ROOT
from pkgbatch import Plan, Report, Session, __version__, load
from pkgbatch.errors import Reason
from pkgbatch.loading.schema import plan_schema
from tests.support.memory import Build, Machine, MemoryProvider
from tests.support.oracle import DEPARTURES
from tests.support.plans import state, statuses, step

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(label):
    pattern = re.compile(f"^```{label}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


PLANS = [
    *blocks("(?:yaml|json) plan"),
    *(p.read_text() for p in sorted((ROOT / "docs/examples").glob("*.[jy]*"))),
]


@pytest.mark.parametrize("text", PLANS, ids=range(len(PLANS)))
def test_the_schema_and_the_loader_accept_every_example(write, text):
    jsonschema.validate(yaml.safe_load(text), plan_schema())
    write("base.yaml", "")
    assert load(write("plan", text)).states


@pytest.mark.parametrize(
    "text",
    [
        "pakages: [a]",
        "states: [{packages: [a]}]",
        "states: [{id: a, packages: [{nmae: a}]}]",
        "states: [{id: a, ensure: gone}]",
    ],
)
def test_the_schema_refuses_mistakes(text):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(text), plan_schema())


def test_the_collection_and_the_documented_files_have_the_current_version():
    galaxy = yaml.safe_load((ROOT / "pkgbatch/integrations/ansible/galaxy.yml").read_text())
    text = "".join(page.read_text() for page in PAGES)
    named = re.findall(r"pkgbatch(?:-core)?[-_](\d+\.\d+\.\d+)", text)
    assert {galaxy["version"], *named} == {__version__}


def test_the_documented_report_is_a_report():
    (text,) = blocks("json")
    assert Report.model_validate_json(text).ok


def test_every_departure_that_the_oracle_allows_is_documented():
    rows = re.findall(r"^\| (.*?) \|", (ROOT / "docs/departures.md").read_text(), re.MULTILINE)
    assert set(DEPARTURES) <= set(rows)


@pytest.mark.parametrize("reason", get_args(Reason))
def test_every_reason_is_documented(reason):
    assert f"`{reason}`" in (ROOT / "docs/command-line.md").read_text().split("### Reasons")[1]


def test_every_link_leads_to_a_file_and_a_heading():
    for page in (*PAGES, ROOT / "CHANGELOG.md", ROOT / "SECURITY.md"):
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / path if path else page
            assert linked.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                    for heading in headings
                ], (
                    page.name,
                    anchor,
                )


def test_the_documented_loop_drives_a_session():
    (source,) = [block for block in blocks("python") if "def drive" in block]
    page = {}
    exec(source, page)
    machine = Machine([Build("there"), Build("a"), Build("b")]).have("there")
    states = [state("there"), step("s"), state("a", require="there"), state("b", require="s")]
    with Session(MemoryProvider(machine)) as session:
        page["drive"](Plan(states=states), session, lambda step: (False, False))
    assert statuses(session.report()) == ["unchanged", "changed", "blocked"]
    assert machine.commits == [["a"]]

    gone = Plan(states=[{"id": "acme", "repository": None, "ensure": "removed"}])
    with Session(MemoryProvider(machine)) as session:
        page["drive"](gone, session, None)
    assert session.report().state("acme").reason == "unsupported"
