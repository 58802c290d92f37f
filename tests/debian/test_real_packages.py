"""Real packages from Debian's archive, and pkgbatch as users install it."""

import json
import sys
from contextlib import closing

import pytest

from containers import images
from containers.debian_packages import CHECK, SMALL, roles, with_archives
from containers.podman import call
from tests.support.host import Host
from tests.support.plans import state, step

EXAMPLES = images.ROOT / "docs" / "examples"


def bare_image():
    return with_archives("bookworm", images.system("bookworm"))


@pytest.fixture
def debian():
    with closing(Host(images.with_pkgbatch("bookworm-archives", bare_image()), "apt")) as host:
        yield host


def test_thirty_states_are_one_transaction(debian):
    outcome = debian.converge([state(name) for name in SMALL])
    assert [list(outcome.changes(name)) for name in SMALL] == [[name] for name in SMALL]
    assert "libjq1" in outcome.dependencies("jq")


def test_six_roles_are_two_transactions(debian):
    outcome = debian.converge(roles(SMALL, CHECK), transactions=2)
    assert [len(transaction["states"]) for transaction in outcome.report["transactions"]] == [
        18,
        12,
    ]


def test_missing_bindings_come_with_their_command_and_bootstrap_runs_it():
    image = images.with_pkgbatch("bookworm-archives", bare_image())
    with closing(Host(image, "apt", network="host")) as host:
        host.sh("dpkg --purge python3-apt")
        for command in ("pkgbatch doctor", host.command([state("tree")])):
            done = host.run(command)
            assert done.code == 3
            assert "`apt-get update && apt-get install -y python3-apt`" in done.err
        assert host.run(host.command([state("tree")], "--bootstrap", "--dry-run")).code == 3
        assert "python3-apt" not in host.installed()
        states = [state("tree"), state("python3-apt"), step("handler", onchanges=["python3-apt"])]
        pid = host.hold_lock("/var/lib/dpkg/lock-frontend")
        done = host.run(host.command(states, "--bootstrap", "--lock-timeout", "1"))
        assert (done.code, "timed out after 1 s" in done.err) == (3, True)
        host.sh(f"kill {pid}")
        outcome = host.apply(states, "--bootstrap")
        assert set(outcome.statuses.values()) == {"changed"}
        assert outcome.difference.keys() == {"python3-apt", "tree"}


def git_checkout(folder):
    source = folder / "source"
    source.mkdir()
    # The Ansible collection links to a file in tools/.
    sources = ("pkgbatch", "tools", "pyproject.toml", "README.md", "LICENSE")
    call("cp", "-a", *(images.ROOT / name for name in sources), source)
    for command in (
        "init",
        "add .",
        "-c user.name=test -c user.email=root@localhost commit -m test",
    ):
        call("git", *command.split(), cwd=source)
    return f"git+file://{source}"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_example(tmp_path, origin):
    wheel = images.wheel()
    if origin == "git":
        call(
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "--no-deps",
            "-w",
            tmp_path,
            git_checkout(tmp_path),
        )
        wheel = next(tmp_path.glob("*.whl"))
    volumes = [f"--volume={wheel.parent}:/wheel:ro", f"--volume={EXAMPLES}:/examples:ro"]
    with closing(Host(bare_image(), "apt", options=volumes)) as host:
        host.sh("/opt/pkgbatch/bin/pip install --no-index /wheel/*.whl")
        assert host.run("/opt/pkgbatch/bin/python -c 'import apt_pkg'").code == 1
        # No --provider: this host has dnf too, and is an apt host all the same.
        report = json.loads(
            host.sh("/opt/pkgbatch/bin/pkgbatch install --json --plan /examples/tools.json")
        )
        assert (report["provider"], report["states"][2]["output"]) == ("apt", "Hello, world!")
        assert {"jq", "tree", "hello"} <= host.installed().keys()
        assert host.exists("/opt/pkgbatch/lib/*/site-packages/pkgbatch/py.typed")
