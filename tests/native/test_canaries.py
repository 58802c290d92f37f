"""No secret shows anywhere but in the private file of the program that needs it."""

import json

import pytest

from tests.support.canaries import PRIVATE, Watch, tools
from tests.support.canary.inside import SERVER, secret
from tests.support.canary_plans import HOLDERS, failing_states, invalid_states, working_states

PROGRAM = """
import logging, sys
import pkgbatch

logging.basicConfig(level=logging.DEBUG)
provider, working, whole, invalid = sys.argv[1:]
try:
    pkgbatch.load(invalid)
except pkgbatch.PlanError as error:
    print(error, repr(error), vars(error))
plan = pkgbatch.load(whole)
print(plan, repr(plan), plan.model_dump(), plan.model_dump_json())
print([state.summary for state in plan.states if isinstance(state, pkgbatch.PackageState)])
lock = pkgbatch.lock(pkgbatch.load(working), provider=provider, on_event=print)
print(repr(lock))
lock.write("/tmp/plan.lock")
for dry_run in (True, False):
    listeners = {"on_event": print, "on_output": print}
    report = pkgbatch.apply(plan, provider=provider, dry_run=dry_run, **listeners)
    print(repr(report), report.model_dump_json())
print(pkgbatch.export(provider=provider))
"""


@pytest.fixture
def watch(new_host):
    return Watch(new_host(**tools()))


def plans(watch):
    working = working_states(watch)
    return (
        watch.keep("working.json", {"states": working}),
        watch.keep("apart/whole.json", {"states": working + failing_states(watch)}),
        watch.keep("apart/invalid.json", {"states": invalid_states()}),
    )


def assert_the_secrets_were_used(host):
    """The vendor serves nothing without them."""
    expected = {
        "from-one",
        "from-two",
        "from-three",
        "from-four",
        "by-path",
        "by-query",
        "by-login",
    }
    expected |= {"blabber", *(() if host.apt else ("from-five", "from-six"))}
    assert expected - host.installed().keys() == set()


def test_a_run_leaks_nothing(watch):
    host, (_, whole, _) = watch.host, plans(watch)
    options = f"--provider {host.provider} --verbose --report /tmp/report.json"
    done = watch.run(f"pkgbatch install --plan {whole} {options}")
    results = json.loads(host.sh("cat /tmp/report.json"))["states"]
    failed = {result["id"] for result in results if result["status"] == "failed"}
    expected = {each["id"] for each in failing_states(watch)}
    # dnf 4 and yum count a package as installed though its %post fails.
    assert failed | {"failing-blabber"} == expected, done
    assert_the_secrets_were_used(host)
    assert "LICENCE=***" in done.out + done.err
    assert f"cannot download http://{SERVER}/***/gone" in done.out
    watch.assert_no_leaks(HOLDERS)


@pytest.mark.long
def test_no_command_leaks(watch):
    host, (working, whole, invalid) = watch.host, plans(watch)
    provider = f"--provider {host.provider}"
    commands = {
        **{f"{verb} --plan {invalid}": 2 for verb in ("validate", "plan", "install", "check")},
        f"validate --plan {whole}": 0,
        **{f"plan --plan {whole} {form}": 0 for form in ("", "--json", "--why blabber")},
        f"check {provider} --plan {working}": 4,
        f"install {provider} --plan {whole} --dry-run --verbose": 1,
        f"lock {provider} --plan {whole} --output /tmp/failed.lock": 1,
        f"lock {provider} --plan {working} --output /tmp/plan.lock": 0,
        f"install {provider} --plan {whole} --locked /tmp/plan.lock": 2,
        f"install {provider} --plan {working} --locked /tmp/plan.lock --verbose": 0,
        f"check {provider} --plan {working} --json": 0,
        f"install {provider} --plan {whole} --refresh always --json --report /tmp/report.json": 1,
        **{f"history {words}": 0 for words in ("", "--json", "1", "2", "2 --json")},
        f"export {provider}": 0,
    }
    for command, code in commands.items():
        done = watch.run(f"pkgbatch {command}")
        assert done.code == code, (command, done)
    assert_the_secrets_were_used(host)
    watch.run(f"pkgbatch doctor {provider}")
    watch.run(f"pkgbatch undo 1 {provider} --verbose")
    assert "blabber" not in host.installed()
    watch.assert_no_leaks(HOLDERS)


@pytest.mark.long
def test_the_api_leaks_nothing(watch):
    host = watch.host
    host.write("/tmp/program.py", PROGRAM)
    arguments = " ".join([host.provider, *plans(watch)])
    done = watch.run(f"/opt/pkgbatch/bin/python /tmp/program.py {arguments}")
    assert (done.code, "LICENCE=***" in done.out) == (0, True), done.err
    assert_the_secrets_were_used(host)
    watch.assert_no_leaks(HOLDERS)


@pytest.mark.only("apt")
def test_the_search_finds_a_leak_of_each_kind(watch):
    leaks = {
        "printed": "echo $S",
        "warned": "echo $S >&2",
        "argument": "/bin/true $S",
        "syslog": "python3 -c 'import os, syslog; syslog.syslog(os.getenv(\"S\"))'",
        "log": "echo $S >> /var/log/dpkg.log",
        "zipped": "echo $S | gzip > /var/log/old.gz",
        "named": ": > /var/lib/$S",
        "unlisted": "umask 077; echo $S > /etc/private",
        "passing": "echo $S > /var/tmp/a; /canary/blab >/dev/null 2>&1; rm /var/tmp/a",
        "userinfo": "echo $S > /etc/apt/auth.conf.d/pkgbatch-open.conf",
    }
    needed = {"token": "umask 077; echo $S > /etc/apt/auth.conf.d/pkgbatch-shut.conf"}
    for name, command in {**leaks, **needed}.items():
        watch.keep(name, secret(name))
        assert watch.run(f"export S=$(cat {PRIVATE}/{name}); {command}").code == 0
    assert {finding.secret for finding in watch.leaks(HOLDERS)} == leaks.keys()
