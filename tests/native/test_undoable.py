"""`--undoable`, `undo --only`, and what a run says of an undo and of restarts."""

import pytest

from containers.packages import Fixture
from tests.support.plans import pin, state

BOTH = ("1.0-1", "2.0-1")
OWN = [
    *(Fixture("paired-lib", version, repo="pairs") for version in BOTH),
    *(Fixture("paired-tool", v, repo="pairs", requires=f"paired-lib = {v}") for v in BOTH),
    *(Fixture("paired-user", version, repo="pairs", requires="paired-tool") for version in BOTH),
    *(Fixture("plugin", v, repo="pairs", files={"/usr/lib/plugin.so": v * 999}) for v in BOTH),
]
MAP_IT = """
import mmap, time
with open("/usr/lib/plugin.so", "rb") as code:
    mapped = mmap.mmap(code.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)
    open("/tmp/mapped", "w").close()
    time.sleep(600)
"""


def latest(*names):
    return [state(name, ensure="latest") for name in names]


def take_every_source_away(host):
    host.sh("rm -f /etc/apt/sources.list.d/* /etc/yum.repos.d/* /var/cache/apt/archives/*.deb")
    host.native("forget")


def move_on_to_friday(host):
    """The host has Monday's versions, which the repository no longer has."""
    host.subscribe("monday", root="file:///fixtures").have("mon-dropped", "multi=1.0-1")
    host.sh("rm -f /etc/apt/sources.list.d/monday.list /etc/yum.repos.d/monday.repo")
    host.subscribe("friday", root="file:///fixtures")


@pytest.mark.only("apt", "dnf", "dnf5")
def test_an_undoable_run_is_undone_without_any_source(host):
    host.have("multi=1.0-1", "configured=1.0-1", "app", "epochal=1:6.10.3-1")
    host.write("/etc/configured.conf", "mine")
    before = host.snapshot()
    gone = state("gone", "app", "libx", ensure="removed")
    states = [*latest("multi", "configured", "epochal"), gone, state("alpha")]
    outcome = host.converge(states, "--undoable")
    assert (outcome.report["undoable"], outcome.report["warnings"]) == (True, [])
    assert host.sh("stat -c %a /var/lib/pkgbatch/history/*.archives") == "700\n"
    take_every_source_away(host)
    assert host.undo("--only", "alpha", "--dry-run").code == 0
    predicted, undone = host.undo("--dry-run"), host.undo()
    assert (undone.code, undone.transactions, host.snapshot()) == (0, 1, before), undone
    assert predicted.essentials() == undone.essentials()
    assert host.sh("cat /etc/configured.conf") == "mine"


def test_a_run_says_truly_whether_it_can_be_undone(host):
    move_on_to_friday(host)
    states = latest("mon-dropped", "multi")
    for flags in (["--dry-run"], []):
        report = host.apply(states, *flags).report
        assert (report["undoable"], report["not_undoable"]) == (
            False,
            {"mon-dropped": "out_of_reach"},
        )
    assert host.undo().reason("undo 1") == "not_found"
    assert host.undo("--only", "multi").difference == {"multi": ("2.0-1", "1.0-1")}


@pytest.mark.only("apt", "dnf", "dnf5")
def test_a_version_that_cannot_be_kept_does_not_move(host):
    move_on_to_friday(host)
    for flags in (["--dry-run"], []):
        outcome = host.apply([*latest("mon-dropped"), state("alpha")], "--undoable", *flags)
        assert (outcome.reason("mon-dropped"), outcome.statuses["alpha"]) == (
            "not_undoable",
            "changed",
        )
    assert list(outcome.difference) == ["alpha"]


@pytest.mark.parametrize("name", ["paired-lib", "paired-tool"])
def test_only_takes_back_what_must_move_and_no_more(new_host, name):
    host = new_host(fixtures=OWN).subscribe("pairs")
    names = ("paired-lib", "paired-tool", "paired-user", "multi")
    host.have(*(f"{own}=1.0-1" for own in names))
    before = host.snapshot()
    host.apply([*latest(*names), state("alpha")])
    outcome = host.undo("--only", name)
    assert (sorted(outcome.difference), outcome.transactions) == (list(names[:2]), 1), outcome
    assert (host.undo("1").code, host.snapshot()) == (0, before)


@pytest.mark.only("dnf", "dnf5")
@pytest.mark.long
def test_a_kernel_that_was_swapped_for_another_goes_again(host):
    host.have("kern=1-1")
    old = state("old", pin("kern", "1-1"), ensure="removed", require=["new"])
    host.apply([state("new", pin("kern", "2-1")), old], "--undoable", balanced=False)
    take_every_source_away(host)
    assert host.undo("--dry-run").code == 0
    outcome = host.undo()
    assert (outcome.code, outcome.difference) == (0, {"kern": ("2-1", "1-1")}), outcome


@pytest.mark.long
def test_another_build_of_a_version_is_not_taken_for_the_same(new_host):
    rebuilt = Fixture("alpha", repo="local", files={"/usr/share/extra": "mine"}, requires="bravo")
    host = new_host(fixtures=[rebuilt])
    host.have("alpha")
    path = host.file("alpha", repo="local").replace("/fixtures", "/own")
    checksum = host.sh(f"sha256sum {path}").split()[0]
    states = [state("alpha", {"url": f"file://{path}", "sha256": checksum})]
    if host.provider != "yum":
        assert host.apply(states, "--undoable").reason("alpha") == "not_undoable"
    assert host.apply(states).report["not_undoable"] == {"alpha": "reinstalled"}
    if host.apt:
        removal = host.apply([state("alpha", ensure="removed")])
        assert removal.report["not_undoable"] == {"alpha": "out_of_reach"}


def test_a_program_is_listed_for_as_long_as_it_runs_replaced_code(new_host):
    host = new_host(fixtures=OWN).subscribe("pairs")
    host.have("plugin=1.0-1")
    host.write("/tmp/map.py", MAP_IT)
    pid = int(host.sh("/opt/pkgbatch/bin/python /tmp/map.py >/dev/null 2>&1 & echo $!"))
    host.wait_until("[ -e /tmp/mapped ]")
    program = host.sh(f"readlink /proc/{pid}/exe").strip()
    for due in ([], [program], [program]):
        flags = [] if due else ["--dry-run"]
        assert host.apply(latest("plugin"), *flags).report["restart"] == due
    assert program in host.pkgbatch("doctor").out
    host.sh(f"kill {pid}")
    host.wait_until(f"! grep -q plugin /proc/{pid}/maps")
    assert host.apply(latest("plugin")).report["restart"] == []
