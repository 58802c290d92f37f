"""Environments, and the manager's own list of installed groups."""

import pytest

from tests.support.plans import state

SEGFAULT = 139
LISTS = {
    "dnf": "dnf group list --installed",
    "dnf5": "dnf5 group list --installed; dnf5 environment list --installed",
    "yum": "yum groups list installed",
}


@pytest.mark.only("dnf", "dnf5", "yum")
def test_an_environment_is_installed_removed_and_undone(host):
    if host.run(f"{host.provider} group list").code == SEGFAULT:  # Debian's dnf 4.23 does this.
        assert "libcomps" in host.apply([state("s", "@^workshop")]).comment("s")
        return
    if host.provider == "yum":
        host.set_option("group_command=objects")

    def is_listed():
        return "Whole Workshop" in host.run(LISTS[host.provider]).out

    start = host.snapshot()
    assert host.converge([state("s", "@Whole Workshop")]).difference
    installed = host.snapshot()
    assert is_listed()
    assert (host.undo().code, is_listed(), host.snapshot()) == (0, False, start)
    assert (host.undo().code, is_listed(), host.snapshot()) == (0, True, installed)
    assert host.converge([state("s", "@^workshop", ensure="removed")]).difference
    assert not is_listed()


@pytest.mark.long
@pytest.mark.only("dnf", "dnf5", "yum")
def test_a_group_is_on_record_only_if_its_own_state_succeeds(host):
    if host.run(f"{host.provider} group list").code == SEGFAULT:
        assert "libcomps" in host.apply([state("s", "@kit")]).comment("s")
        return
    outcome = host.apply([state("s", "@kit", "needs-nothing-there"), state("dixie")])
    assert outcome.statuses == {"s": "failed", "dixie": "changed"}
    assert "Tool Kit" not in host.run(LISTS[host.provider]).out
    outcome = host.apply([state("s", "@kit"), state("needs-nothing-there")])
    assert outcome.difference.keys() == {"alpha", "bravo", "foxtrot"}
    assert "Tool Kit" in host.run(LISTS[host.provider]).out


@pytest.mark.only("yum")
@pytest.mark.parametrize("mode", ["compat", "simple", "objects"])
def test_a_group_comes_and_goes_as_with_yum_itself(new_host, mode):
    ours, theirs = new_host(), new_host()
    for host in (ours, theirs):
        host.set_option(f"group_command={mode}")
    ours.converge([state("s", "@kit")])
    theirs.native("group install", "kit")
    assert ours.snapshot() == theirs.snapshot()
    assert (ours.undo().code, ours.undo().code, ours.snapshot()) == (0, 0, theirs.snapshot())
    assert ours.converge([state("s", "@kit", ensure="removed")]).difference
    theirs.native("group remove", "kit")
    assert ours.snapshot() == theirs.snapshot()
