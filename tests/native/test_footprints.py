"""`install_in_order` and `footprints` read real archives, and a failed script runs once."""

import pytest

from containers.packages import Fixture
from tests.support.plans import state

OWN = [
    Fixture("zhub", repo="own", files={"/usr/share/hub/api": "1", "/etc/hub/hub.conf": "1"}),
    Fixture(
        "aplug",
        repo="own",
        files={"/usr/lib/aplug/setup": "ls /usr/share/hub/api > /var/log/registered"},
        scripts={"post": "sh /usr/lib/aplug/setup || true"},
    ),
    Fixture("leaver", repo="own", scripts={"preun": "cat /etc/farewell || true"}),
    Fixture("leaver", "2.0-1", repo="own"),
]

PROGRAM = """
import pkgbatch
with pkgbatch.Session({provider!r}, dry_run={dry_run}) as session:
    states = {states!r}
    result = {expression}
"""
INSTALL = "{id: r.status for id, r in session.install_in_order(states).items()}"


def evaluate(host, expression, *states, dry_run=False):
    arguments = {"provider": host.provider, "dry_run": dry_run, "states": states}
    return host.evaluate(PROGRAM.format(expression=expression, **arguments))


def test_a_script_that_looks_for_an_earlier_states_package_finds_it(new_host):
    host = new_host(fixtures=OWN).subscribe("own")
    states = [state("alpha"), state("zhub"), state("aplug"), state("bravo")]
    assert list(evaluate(host, INSTALL, *states)) == ["alpha", "zhub"]
    assert list(evaluate(host, INSTALL, *states[2:])) == ["aplug", "bravo"]
    assert host.sh("cat /var/log/registered") == "/usr/share/hub/api\n"


@pytest.mark.long
@pytest.mark.parametrize("dry_run", [False, True])
def test_footprints_show_the_new_archive_and_the_leaving_version(new_host, dry_run):
    host = new_host(fixtures=OWN).subscribe("own")
    host.have("leaver=1.0-1")
    before = host.snapshot()
    uses = "[f.uses(p) for p in ('/etc/hub/site.conf', '/etc/farewell')]"
    expression = f"{{id: {uses} for id, f in session.footprints(states).items()}}"
    states = [state("zhub"), state("no-such-name"), state("leaver", ensure="latest")]
    assert evaluate(host, expression, *states, dry_run=dry_run) == {
        "zhub": ["zhub ships /etc/hub", None],
        "leaver": [None, "a script of leaver names /etc/farewell"],
    }
    assert host.snapshot() == before


@pytest.mark.long
def test_only_the_state_whose_script_failed_is_finished_as_failed(host):
    states = [state("alpha"), state("bad-pre"), state("needs-bad-pre"), state("bravo")]
    results = evaluate(host, INSTALL, *states)
    assert results == {"alpha": "changed", "bad-pre": "failed", "bravo": "changed"}
    assert host.installed().keys() & {"alpha", "needs-bad-pre", "bravo"} == {"alpha", "bravo"}
    assert host.sh("cat /tmp/pre-runs") == "ran\n"
