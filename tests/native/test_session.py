"""`Session` on the real managers."""

import json

from containers.images import ROOT
from tests.support.plans import state

SESSION = """
import pkgbatch, subprocess
with pkgbatch.Session({provider!r}, dry_run={dry_run}) as session:
    result = []
    for call in {calls!r}:
        if isinstance(call, str):
            subprocess.run(call, shell=True, check=True, capture_output=True, timeout=30)
            session.host_changed(stale=False)
        else:
            result += [r.reason or r.status for r in session.install(call).values()]
"""


def in_one_session(host, *calls, dry_run=False):
    """A call is a list of states to install, or a command of the caller's own."""
    return host.evaluate(SESSION.format(provider=host.provider, calls=calls, dry_run=dry_run))


def test_the_example_state_engine(host):
    host.write("/tmp/engine.py", (ROOT / "docs/examples/state_engine.py").read_text())
    states = [
        state("alpha"),
        {"id": "conf", "file": {"path": "/tmp/bravo.conf", "text": "on\n"}},
        state("bravo", require=["conf"]),
        {"id": "nowhere", "file": {"path": "/no/such/folder", "text": ""}},
        state("charlie", require=["nowhere"]),
    ]
    host.write("/tmp/states.json", json.dumps(states))
    before = host.installed(), host.history()
    for status in ("changed", "unchanged"):
        done = host.run(f"/opt/pkgbatch/bin/python /tmp/engine.py /tmp/states.json {host.provider}")
        good = dict.fromkeys(["alpha", "conf", "bravo"], status)
        assert json.loads(done.out) == {**good, "nowhere": "failed", "charlie": "blocked"}
        assert host.installed().keys() - before[0].keys() == {"alpha", "bravo"}
        assert host.history() - before[1] == 1


def test_a_later_call_keeps_what_an_earlier_one_installed(host):
    calls = [state("rival-a")], [state("rival-b", allow_remove=True)], [state("again", "rival-a")]
    for dry_run in (True, False):
        statuses = in_one_session(host, *calls, dry_run=dry_run)
        refusal = "unsolvable" if host.provider == "yum" else "conflict"  # yum erases no rival
        assert statuses == ["changed", refusal, "unchanged"]
        assert ("rival-a" in host.installed()) != dry_run


def test_the_native_command_can_run_between_calls(host):
    native = host.manager.command
    calls = [state("alpha")], native("install", "bravo"), [state("bravo", ensure="latest")]
    calls += native("remove", "alpha"), [state("again", "alpha")]
    assert in_one_session(host, *calls) == ["changed", "unchanged", "changed"]


def test_in_order_a_downgrade_is_marked_as_the_native_command_marks_it(new_host):
    ours, native = new_host(), new_host()
    for host in (ours, native):
        host.have("app")
    native.native(
        *(["install", "--allow-downgrades", "libx=1.0-1"] if ours.apt else ["downgrade", "libx"])
    )
    states = [{"id": "libx", "packages": ["libx=1.0-1"]}]
    ours.evaluate(
        f"import pkgbatch\nwith pkgbatch.Session({ours.provider!r}) as session:\n"
        f"    result = session.install_in_order({states})['libx'].ok"
    )
    assert ours.snapshot() == native.snapshot()
