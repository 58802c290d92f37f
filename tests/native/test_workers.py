"""The workers' interpreters, and the hand-over from yum."""

import ast
import json
from contextlib import closing

import pytest

from containers import images
from containers.podman import Container
from tests.support.plans import state

WORKERS = images.ROOT / "pkgbatch" / "workers"


def test_every_worker_has_the_syntax_of_python_3_6():
    for path in WORKERS.rglob("*.py"):
        source = path.read_text()
        assert ast.parse(source, path, feature_version=(3, 6)).body
        assert "import annotations" not in source


def test_the_yum_worker_compiles_on_python_2_7_and_its_shared_modules_import():
    program = """
import glob, importlib, sys
sys.dont_write_bytecode = True
sys.path.insert(0, "/source")
shared = glob.glob("/source/workers/*.py") + glob.glob("/source/workers/rpm/*.py")
for path in shared + glob.glob("/source/workers/yum3/*.py"):
    compile(open(path).read(), path, "exec")
for path in shared:
    importlib.import_module(path[len("/source/"):-3].replace("/", "."))
print(sys.version_info[:2])
"""
    with closing(
        Container(images.system("bullseye"), mounts={"/source/workers": WORKERS})
    ) as container:
        assert container.sh("python2.7", stdin=program) == "(2, 7)\n"


@pytest.mark.only("dnf", "dnf5")
def test_yum_hands_over_to_the_dnf_that_it_really_is(host):
    host.sh(f"command -v yum || ln -s $(command -v {host.provider}) /usr/bin/yum")
    host.write("/tmp/plan.json", json.dumps({"states": [state("alpha")]}))
    outcome = host.observe(
        lambda: host.run("pkgbatch install --json --provider yum --plan /tmp/plan.json")
    )
    assert (outcome.report["provider"], list(outcome.difference)) == (host.provider, ["alpha"])


def test_doctor(host):
    shown = host.sh(f"pkgbatch doctor --provider {host.provider}")
    assert f"manager:    {host.provider} " in shown
    assert "no trouble found" in shown


@pytest.mark.only("dnf")
def test_the_hosts_plugins_run(host):
    plugin = "import dnf\nclass Witness(dnf.Plugin):\n name = 'witness'\n def transaction(self): open('/tmp/seen', 'w')\n"
    host.write("/plugins/witness.py", plugin)
    host.sh("echo pluginpath=/plugins >> /etc/dnf/dnf.conf")
    host.apply([state("alpha")], "--dry-run")
    assert not host.exists("/tmp/seen")
    host.apply([state("alpha")])
    assert host.exists("/tmp/seen")
