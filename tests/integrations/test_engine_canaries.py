"""The canaries of tests/native/test_canaries.py, under Ansible and Salt."""

import json

import pytest

from tests.support.canaries import PRIVATE, Watch, tools, url
from tests.support.canary.inside import secret
from tests.support.canary_plans import BLAB, HOLDERS, failing_states, invalid_states, working_states
from tests.support.sls import installed, run

LONG = pytest.mark.long
PLAYBOOK = (
    "LC_ALL=C.UTF-8 /opt/ansible/bin/ansible-playbook -vvv -i localhost, -c local "
    "-e ansible_python_interpreter=/usr/bin/python3"
)


@pytest.fixture
def new_watch(new_minion):
    def start(provider):
        return Watch(new_minion(3008, provider, **tools()))

    return start


def play(watch, *tasks):
    """Returns Ansible's output, and what the first task returned."""
    tasks = [{"ignore_errors": True, **task} for task in tasks]
    tasks[0]["register"] = "first"
    tasks.append({"copy": {"content": "{{ first | to_json }}", "dest": "/tmp/result.json"}})
    book = watch.keep("apart/play.json", [{"hosts": "all", "gather_facts": False, "tasks": tasks}])
    done = watch.run(f"{PLAYBOOK} {book}")
    assert done.code == 0, done
    return done.out, json.loads(watch.host.sh("cat /tmp/result.json"))


def install(**options):
    return {"pkgbatch.core.install": options}


def test_ansible_logs_no_states_and_spoils_no_result(new_watch):
    watch = new_watch("apt")
    env, answers = {"A": secret("env")}, {"postfix/mailname": secret("answer")}
    states = [
        {"id": "alpha", "packages": ["alpha"], "env": env},
        {"id": "bravo", "packages": ["no-such"], "debconf": answers},
    ]
    ignored = [url("login", "ignored", "apt"), url("query", "ignoredquery", "apt")]
    _, result = play(
        watch,
        install(states=states, ignore_repositories=ignored),
        install(state=states),
        install(states=[], env=env),
    )
    assert result["by_id"]["alpha"]["changes"] == {"alpha": {"old": "", "new": "1.0-1"}}
    assert "no-such" in result["msg"]
    assert "pkgbatch.core.install: Invoked with" in watch.host.sh("cat /spy/syslog")
    watch.assert_no_leaks({})


@LONG
@pytest.mark.parametrize("provider", ["apt", "dnf", "dnf5"])
def test_ansible_leaks_nothing(new_watch, provider):
    watch = new_watch(provider)
    states = working_states(watch)
    watch.keep("working.json", states)
    task = install(states=states + failing_states(watch), provider=provider)
    _, result = play(
        watch,
        task,
        {**task, "check_mode": True, "diff": True},
        {**task, "async": 300, "poll": 2},
        install(states=invalid_states(), provider=provider),
    )
    assert [result["by_id"][name]["status"] for name in ("private", "step")] == [
        "changed",
        "failed",
    ]
    assert {"from-one", "by-path", "blabber"} <= watch.host.installed().keys()
    assert "LICENCE=***" in result["by_id"]["step"]["output"]
    watch.assert_no_leaks(HOLDERS)


def tree(minion):
    ending = "apt/loose/{}_1.0-1_all.deb" if minion.apt else "rpm/loose/{}-1.0-1.noarch.rpm"

    def source(name, guard, package):
        return installed(sources=[{package: url(guard, name, ending.format(package))}])

    return {
        "alpha": installed(),
        "licence": run(f"{BLAB} {secret('command')}", env=[{"A": secret("env")}]),
        "bravo": installed(),
        **{f"by-{g}": source(f"url{g}", g, f"by-{g}") for g in ("path", "query", "login")},
        "gone": source("gone", "path", "gone"),
        "misspelt": installed(name=url("login", "misspelt", "a.deb")),
        "failing-blabber": source("failing", "path", "failing-blabber"),
        "charlie": installed(),
    }


@LONG
@pytest.mark.parametrize("provider", ["apt", "dnf", "dnf5"])
def test_salt_shows_nothing_more_with_pkgbatch_than_without(new_watch, provider):
    """Salt itself logs and returns a state's name, and names a cached file by its URL."""
    found = {}
    for enabled in (False, True):
        watch = new_watch(provider)
        minion = watch.host
        minion.configure(
            pkgbatch=enabled and {"provider": provider},
            file_roots={"base": [f"{PRIVATE}/apart"]},
            log_level_logfile="info",
        )
        watch.keep("apart/s.sls", tree(minion))
        call = f"{minion.bin}/salt-call --local --out=json"
        if enabled:
            explained = watch.run(f"{call} pkgbatch.explain s").out
            assert ("cmd.run licence" in explained, "cnry" in explained) == (True, False)
        watch.run(f"{call} state.apply s")
        assert {"alpha", "bravo", "charlie"} <= minion.installed().keys()
        assert minion.exists("/var/lib/pkgbatch/history/*.json") == enabled
        found[enabled] = {(f.secret, f.place) for f in watch.findings()}
    own_lines = minion.sh(r"grep '^[^]]*\[pkgbatch\.' /var/log/salt/minion")
    assert ("states together" in own_lines, "cnry" in own_lines) == (True, False)
    assert found[True] - found[False] == set()
