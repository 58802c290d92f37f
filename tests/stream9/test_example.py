"""The examples for Enterprise Linux, with local stand-ins for its two vendors."""

import json

import pytest
import yaml

from containers.images import ROOT

STREAMS = {"nodejs": "20", "postgresql": "disabled"}


def example():
    plan = yaml.safe_load((ROOT / "docs/examples/enterprise-linux.yaml").read_text())
    for state, vendor in zip(plan["states"], ("pgdg", "nginx")):
        state["repository"]["rpm"]["baseurl"] = f"file:///vendors/rpm/{vendor}"
        state["repository"]["key"] = "/vendors/key.asc"
    return plan


@pytest.mark.short
def test_the_example_is_rehearsed_locked_checked_exported_and_undone(new_host):
    staging, production, third = (new_host(default_streams=True) for _ in range(3))
    start = production.snapshot()
    plan = example()
    staging.write("/tmp/plan.json", json.dumps(plan))
    assert staging.pkgbatch("check", "--plan", "/tmp/plan.json").code == 4
    assert staging.pkgbatch("lock", "--plan", "/tmp/plan.json", "--output", "/tmp/lock").code == 0
    assert (staging.snapshot(), staging.streams()) == (start, {})
    outcome = staging.converge(plan)
    assert not any(result["uncertain"] for result in outcome.states.values())
    versions = staging.installed()
    assert "ngx" in versions["nginx"]
    assert "PGDG" in versions["postgresql16-server"]
    assert versions["nodejs"].startswith("1:20.")
    assert (staging.streams(), staging.groups()) == (STREAMS, {"development"})

    production.write("/tmp/lock", staging.sh("cat /tmp/lock"))
    production.converge(plan, "--locked", "/tmp/lock")
    assert (production.snapshot(), production.streams()) == (staging.snapshot(), STREAMS)
    check = production.pkgbatch("check", "--plan", "/tmp/plan.json", "--locked", "/tmp/lock")
    assert check.code == 0, check

    exported = json.loads(production.pkgbatch("export").out)["states"]
    assert third.apply([*plan["states"][:2], *exported]).code == 0
    assert third.streams() == STREAMS
    for name in ("nginx", "nodejs", "postgresql16-server", "gcc"):
        assert third.installed()[name] == versions[name]

    assert production.undo().code == 0
    assert (production.snapshot(), production.streams(), production.groups()) == (start, {}, set())


@pytest.mark.short
def test_the_plan_for_every_release_converges(host):
    outcome = host.converge(yaml.safe_load((ROOT / "docs/examples/every-release.yaml").read_text()))
    ran = [name for name, status in outcome.statuses.items() if status != "skipped"]
    assert (ran, host.streams()) == (["tools", "client", "node-stream", "node"], {"nodejs": "20"})
    assert {"jq", "bind-utils", "postgresql", "nodejs"} <= host.installed().keys()
